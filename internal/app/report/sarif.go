package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// maxSARIFResults is the most that GitHub accepts in a run. It rejects a file with more.
const maxSARIFResults = 25_000

// sarif is SARIF 2.1.0, within the rules of GitHub's code scanning.
type sarif struct {
	stream
	Options
	// byLevel holds up to maxSARIFResults of each level, since graver ones may yet come.
	byLevel map[string][]sarifResult
	// found counts all results, and occurrences those kept with each fingerprint.
	found       int
	occurrences map[string]int
}

type (
	sarifText struct {
		Text string `json:"text"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
		FullDescription  sarifText `json:"fullDescription"`
		Help             sarifText `json:"help"`
		HelpURI          string    `json:"helpUri,omitempty"`
		Properties       struct {
			SecuritySeverity string   `json:"security-severity,omitempty"`
			Tags             []string `json:"tags,omitempty"`
		} `json:"properties,omitzero"`
	}
	sarifResult struct {
		RuleID              string            `json:"ruleId"`
		RuleIndex           int               `json:"ruleIndex"`
		Level               string            `json:"level"`
		Message             sarifText         `json:"message"`
		Locations           []sarifLocation   `json:"locations"`
		PartialFingerprints map[string]string `json:"partialFingerprints"`
		Properties          sarifProperties   `json:"properties"`

		order    int
		guidance v1alpha1.Guidance
	}
	sarifProperties struct {
		Action   v1alpha1.Action   `json:"action"`
		Result   eval.Outcome      `json:"result"`
		Path     string            `json:"path,omitempty"`
		Severity v1alpha1.Severity `json:"severity,omitempty"`
	}
	sarifLocation struct {
		Physical sarifPhysical  `json:"physicalLocation,omitzero"`
		Logical  []sarifLogical `json:"logicalLocations,omitempty"`
	}
	sarifPhysical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region,omitzero"`
	}
	sarifLogical struct {
		Name string `json:"fullyQualifiedName"`
		Kind string `json:"kind"`
	}
	sarifDriver struct {
		Name           string      `json:"name"`
		Version        string      `json:"version,omitempty"`
		InformationURI string      `json:"informationUri"`
		Rules          []sarifRule `json:"rules"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Descriptor struct {
			ID string `json:"id"`
		} `json:"descriptor"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations,omitempty"`
	}
)

func newSARIF(out *bufio.Writer, options Options) format {
	return &sarif{stream: stream{out: out}, Options: options, byLevel: map[string][]sarifResult{}, occurrences: map[string]int{}}
}

func (s *sarif) add(object check.Object) {
	for _, f := range object.Findings {
		level := sarifLevel(f)
		if s.found++; len(s.byLevel[level]) == maxSARIFResults {
			continue
		}
		// The fingerprint leaves the line out, so that an alert survives edits above it.
		sum := sha256.Sum256([]byte(strings.Join([]string{object.File, object.Title(), f.ID(), f.Path}, "\x00")))
		fingerprint := hex.EncodeToString(sum[:16])
		s.occurrences[fingerprint]++
		s.byLevel[level] = append(s.byLevel[level], sarifResult{
			RuleID: f.ID(), Level: level, Message: sarifMessage(object.Title() + ": " + f.String()),
			Locations: []sarifLocation{{
				Physical: s.locate(object, f),
				Logical:  []sarifLogical{{Name: object.Title(), Kind: "resource"}},
			}},
			PartialFingerprints: map[string]string{
				"bylaw/v1":                fingerprint,
				"primaryLocationLineHash": fmt.Sprintf("%s:%d", fingerprint[:16], s.occurrences[fingerprint]), // GitHub reads no other.
			},
			Properties: sarifProperties{Action: f.Action, Result: f.Result, Path: f.Path, Severity: f.Severity},
			order:      s.found, guidance: f.Guidance,
		})
	}
}

// locate returns a location in a file, which GitHub requires. For an object that is in no file, that is the
// rule's. If the rule is in none either, it is a path made up from where the object came from.
func (s *sarif) locate(object check.Object, f check.Finding) sarifPhysical {
	location := physical(object.PositionOf(f))
	if rule := s.Policies.Rules[f.ID()]; location == (sarifPhysical{}) && rule.Locate != nil {
		location = physical(rule.Locate())
	}
	switch {
	case location != sarifPhysical{}:
		return location
	case object.File == manifest.StdinName:
		return physical(diag.Position{File: "stdin", Line: f.Line})
	}
	return physical(diag.Position{File: path.Join("cluster", object.Namespace, object.Kind, object.Name)})
}

// results returns as many results as GitHub accepts, the gravest if there are more, in the order in which
// they came, and the rules that they refer to.
func (s *sarif) results() ([]sarifResult, []sarifRule) {
	results := slices.Concat(s.byLevel["error"], s.byLevel["warning"], s.byLevel["note"])
	results = results[:min(len(results), maxSARIFResults)]
	slices.SortFunc(results, func(a, b sarifResult) int { return a.order - b.order })
	rules, ruleIndex := []sarifRule{}, map[string]int{}
	for i, result := range results {
		if _, known := ruleIndex[result.RuleID]; !known {
			ruleIndex[result.RuleID] = len(rules)
			rules = append(rules, newSARIFRule(result.RuleID, s.Policies.Rules[result.RuleID].Description, result.guidance))
		}
		results[i].RuleIndex = ruleIndex[result.RuleID]
	}
	return results, rules
}

// securitySeverities holds, for each severity, a score that GitHub shows under the same name.
var securitySeverities = map[v1alpha1.Severity]string{
	v1alpha1.SeverityCritical: "9.5", v1alpha1.SeverityHigh: "8.0", v1alpha1.SeverityMedium: "5.5", v1alpha1.SeverityLow: "2.0",
}

// maxSARIFDescription is the number of characters that GitHub allows in a description.
const maxSARIFDescription = 1024

func newSARIFRule(id, description string, g v1alpha1.Guidance) sarifRule {
	help := cmp.Or(description, id)
	short := sarifText{fmt.Sprintf("%.*s", maxSARIFDescription, help)}
	rule := sarifRule{ID: id, ShortDescription: short, FullDescription: short, Help: sarifText{help + guidance(g)}, HelpURI: g.HelpURL}
	if rule.Properties.SecuritySeverity = securitySeverities[g.Severity]; rule.Properties.SecuritySeverity != "" {
		rule.Properties.Tags = []string{"security"}
	}
	if g.Category != "" && g.Category != "security" {
		rule.Properties.Tags = append(rule.Properties.Tags, g.Category)
	}
	return rule
}

func sarifLevel(f check.Finding) string {
	switch {
	case f.Verdict() == eval.Deny:
		return "error"
	case f.Verdict() == eval.Allow || f.Action == v1alpha1.Audit:
		return "note"
	}
	return "warning"
}

// sarifMessage keeps "[text](target)" from becoming a link, as it would even in SARIF's plain text.
func sarifMessage(text string) sarifText {
	if !strings.Contains(text, "](") {
		return sarifText{text}
	}
	return sarifText{strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(text)}
}

// physical returns a location in a file. It is empty for standard input and for a live object.
func physical(position diag.Position) (location sarifPhysical) {
	if position.File == "" || position.File == manifest.StdinName {
		return location
	}
	// GitHub looks for files from the root of the checkout, which is where a workflow runs.
	if cwd, err := os.Getwd(); err == nil {
		position.File = strings.TrimPrefix(position.File, cwd+string(filepath.Separator))
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(position.File))}
	if filepath.IsAbs(position.File) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	location.Artifact.URI, location.Region.StartLine = uri.String(), max(position.Line, 1)
	return location
}

func (s *sarif) finish(_ Tally, diagnostics diag.List) error {
	s.raw(`{"version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "runs": [{"results": [`)
	results, rules := s.results()
	for _, result := range results {
		s.item(result)
	}
	if s.found > maxSARIFResults {
		diagnostics = append(slices.Clip(diagnostics), diag.Diagnostic{
			ID: "over-limit", Severity: diag.Warning, Remedy: "-o json lists all",
			Message: fmt.Sprintf("there are %d findings, of which these are the %d gravest, as GitHub accepts no more", s.found, maxSARIFResults),
		})
	}
	invocation := sarifInvocation{Successful: true}
	for _, d := range diagnostics {
		note := sarifNotification{Level: "warning", Message: sarifMessage(d.String())}
		note.Descriptor.ID = d.ID
		if s.stops(d) {
			note.Level, invocation.Successful = "error", false
		}
		if location := physical(d.Position); location != (sarifPhysical{}) {
			note.Locations = []sarifLocation{{Physical: location}}
		}
		invocation.Notifications = append(invocation.Notifications, note)
	}
	s.closeList()
	s.raw(`, "tool": {"driver": `)
	s.value(sarifDriver{Name: "bylaw", Version: s.Version, InformationURI: "https://github.com/bylaw-dev/bylaw", Rules: rules})
	s.raw("},\n" + `"invocations": [`)
	s.value(invocation)
	s.raw("]}]}\n")
	return s.err
}
