package migrate

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
)

// Step is one thing to do, with the commands for a POSIX shell that do it.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands,omitempty"`
}

const backup = "old-policies"

// steps returns the cut-over and the way back. In each, both engines are in force before either one stops.
func (in *installation) steps(plan *Plan, folder string) (forth, back []Step) {
	// An exception or a template goes with the engine. To delete one first would change what the remaining policies do.
	moved := slices.DeleteFunc(slices.Clone(in.policies), func(p *policy) bool {
		return p.kept != "" || len(p.bylaws) == 0 || slices.ContainsFunc(plan.Unreported, func(n Note) bool { return n.Kind == p.GetKind() && n.Policy == p.key() })
	})
	if len(moved) == 0 || plan.Compared == 0 {
		return []Step{}, []Step{}
	}
	var paths []string
	for _, file := range plan.Files {
		if slices.ContainsFunc(moved, func(p *policy) bool { return p.File == file.Origin.File }) {
			paths = append(paths, "-f "+quoted(filepath.Join(folder, file.Name)))
		}
	}
	files := strings.Join(paths, " ")
	if len(paths) == len(plan.Files) {
		files = "-f " + quoted(folder)
	}
	if in.installed == nil {
		forth = append(forth, Step{"Install bylaw, with an image of its controller (bylaw install --help).", []string{"bylaw install --push REPOSITORY"}})
	}
	save, remove := Step{"Save the old policies.", []string{"mkdir -p " + backup}}, Step{Text: "Delete the policies that have moved."}
	groups := map[string][]string{}
	for _, p := range moved {
		groups[p.GetNamespace()] = append(groups[p.GetNamespace()], quoted(p.kind.Resource+"."+p.kind.Group+"/"+p.GetName()))
	}
	for _, namespace := range slices.Sorted(maps.Keys(groups)) {
		names := strings.Join(groups[namespace], " ")
		if namespace != "" {
			names = "-n " + namespace + " " + names
		}
		save.Commands = append(save.Commands, fmt.Sprintf("kubectl get %s -o yaml > %s/%s.yaml", names, backup, strings.TrimSuffix("policies-"+namespace, "-")))
		remove.Commands = append(remove.Commands, "kubectl delete "+names)
	}
	forth = append(forth, in.applyStep(moved, files), Step{"Wait until the API servers have shown that they enforce them.", []string{"kubectl wait --for=condition=Enforced --timeout=5m " + files}}, save, remove)
	if plan.Safe {
		forth = append(forth, Step{Text: "Uninstall the old engine. Delete its webhook configurations before its Pods, or they refuse requests."})
	}

	back = []Step{{"With the old engine installed, restore its policies, and wait until it refuses a violator.", []string{"kubectl create -f " + backup}}}
	if slices.ContainsFunc(moved, func(p *policy) bool {
		return p.has(func(spec v1alpha1.BylawSpec) bool { return len(spec.Generate) > 0 })
	}) {
		back = append(back, Step{Text: "Set the bylaws that generate to Audit, and wait for the condition Generated, so that deleting them prunes nothing."})
	}
	return forth, append(back, Step{"Delete the bylaws.", []string{"kubectl delete " + files}})
}

func (in *installation) applyStep(moved []*policy, files string) Step {
	apply := Step{Text: "Apply the bylaws. Both engines then judge every request."}
	var replaced []string
	for _, p := range moved {
		for _, b := range p.bylaws {
			if params := b.Spec.Params; params != nil && params.ConfigMap != nil {
				apply.Commands = append(apply.Commands, fmt.Sprintf("kubectl label --overwrite configmap -n %s %s %s=%s",
					quoted(params.ConfigMap.Namespace), quoted(params.ConfigMap.Name), v1alpha1.LabelParams, v1alpha1.ParamsCluster))
			}
			if in.installed[b.Name] {
				replaced = append(replaced, b.Name)
			}
		}
	}
	if replaced != nil {
		apply.Text += " This replaces the ClusterBylaws " + strings.Join(replaced, ", ") + ", which exist already."
	}
	apply.Commands = append(slices.Compact(slices.Sorted(slices.Values(apply.Commands))), "kubectl apply --server-side "+files)
	return apply
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func quoted(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
