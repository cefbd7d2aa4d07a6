//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// tool is a program that judges objects by policies.
type tool struct {
	name string
	// command is what is timed: the tool as people run it, printing for people.
	command func(input) []string
	// forPrograms are the further arguments that make it print what violations reads.
	forPrograms []string
	// violations returns "policy object" for each object that violates a policy.
	violations func(output []byte) (sets.Set[string], error)
}

var bylawCheck = tool{
	name:        "bylaw",
	command:     func(in input) []string { return []string{"bylaw", "check", "-p", in.policies, in.objects} },
	forPrograms: []string{"-o", "json"},
	violations: func(output []byte) (sets.Set[string], error) {
		var report struct {
			Objects []struct {
				Name     string
				Findings []struct{ Policy string }
			}
		}
		err := json.Unmarshal(output, &report)
		found := sets.New[string]()
		for _, object := range report.Objects {
			for _, finding := range object.Findings {
				found.Insert(finding.Policy + " " + object.Name)
			}
		}
		return found, err
	},
}

var gator = tool{
	name:        "gator",
	command:     func(in input) []string { return []string{"gator", "test", "-f", in.policies, "-f", in.objects} },
	forPrograms: []string{"-o", "json"},
	violations: func(output []byte) (sets.Set[string], error) {
		var results []struct {
			Constraint, ViolatingObject struct{ Metadata struct{ Name string } }
		}
		err := json.Unmarshal(output, &results)
		found := sets.New[string]()
		for _, result := range results {
			found.Insert(result.Constraint.Metadata.Name + " " + result.ViolatingObject.Metadata.Name)
		}
		return found, err
	},
}

var kyverno = tool{
	name:        "kyverno",
	command:     func(in input) []string { return []string{"kyverno", "apply", in.policies, "--resource", in.objects} },
	forPrograms: []string{"--policy-report", "--output-format", "json"},
	violations: func(output []byte) (sets.Set[string], error) {
		var report struct {
			Results []struct {
				Policy, Result string
				Resources      []struct{ Name string }
			}
		}
		// Lines for people may come before the report, and after it.
		_, text, _ := bytes.Cut(output, []byte(`{"`))
		err := json.NewDecoder(strings.NewReader(`{"` + string(text))).Decode(&report)
		found := sets.New[string]()
		for _, result := range report.Results {
			if result.Result != "pass" && result.Result != "skip" {
				found.Insert(result.Policy + " " + result.Resources[0].Name)
			}
		}
		return found, err
	},
}

func (t tool) find(in input) (sets.Set[string], error) {
	command := append(t.command(in), t.forPrograms...)
	process := exec.Command(command[0], command[1:]...)
	var complaints bytes.Buffer
	process.Stderr = &complaints
	output, err := process.Output()
	var found sets.Set[string]
	if finished(process) {
		found, err = t.violations(output)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &complaints)
	}
	return found, nil
}

// agree returns the number of violations, if bylaw and the peer find the same ones, and some.
func agree(in input, peer tool) (int, error) {
	ours, err := bylawCheck.find(in)
	if err != nil {
		return 0, err
	}
	theirs, err := peer.find(in)
	if err != nil {
		return 0, err
	}
	if ours.Len() == 0 || !ours.Equal(theirs) {
		return 0, fmt.Errorf("bylaw finds %d violations and %s %d; only bylaw: %s; only %s: %s",
			ours.Len(), peer.name, theirs.Len(), sample(ours.Difference(theirs)), peer.name, sample(theirs.Difference(ours)))
	}
	return ours.Len(), nil
}

// sample names one violation of each policy.
func sample(violations sets.Set[string]) string {
	policies, samples := sets.New[string](), []string{}
	for _, violation := range sets.List(violations) {
		if policy, _, _ := strings.Cut(violation, " "); !policies.Has(policy) {
			policies.Insert(policy)
			samples = append(samples, violation)
		}
	}
	return fmt.Sprintf("%q", samples)
}
