package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apitypes "k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/batch"
)

// write takes the steps, and brings cluster up to date with those that succeed.
func (d *Driver) write(ctx context.Context, cluster *live, s steps) batch.Failures[ref] {
	logger := log.FromContext(ctx).V(1)
	failed, folded := batch.Failures[ref]{}, cluster.fold(s)
	// The API server looks up a binding's policy to learn which parameters the writer must be able to read.
	for _, bindings := range []bool{false, true} {
		objects := slices.DeleteFunc(slices.Collect(maps.Values(folded.put)), func(want client.Object) bool { return refOf(want).isBinding != bindings })
		maps.Copy(failed, batch.Do(objects, refOf, func(want client.Object) error {
			logger.Info("writing", "object", refOf(want).String())
			writes.WithLabelValues("put").Inc()
			return d.put(ctx, want, cluster.objects[refOf(want)])
		}))
	}
	maps.Copy(failed, batch.Do(slices.Collect(maps.Values(folded.remove)), refOf, func(have client.Object) error {
		logger.Info("deleting", "object", refOf(have).String())
		writes.WithLabelValues("delete").Inc()
		if err := d.client.Delete(ctx, clone(have)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s: %w", refOf(have), err)
		}
		return nil
	}))

	s.failMembers(failed)
	d.ledger.enter(s, cluster)
	for at, want := range s.put {
		if failed[at] == nil {
			cluster.set(want)
		}
	}
	for at := range s.remove {
		if failed[at] == nil {
			delete(cluster.objects, at)
		}
	}
	return failed
}

// put creates an object, or replaces the spec of the one that exists. Server-side apply would leave
// in place what someone else had added, such as a match condition that is always false.
func (s *store) put(ctx context.Context, want, have client.Object) (err error) {
	result := clone(want)
	owners, err := s.ownersOf(ctx, want)
	if err != nil {
		return fmt.Errorf("write %s: %w", refOf(want), err)
	}
	result.SetOwnerReferences(owners)
	if have == nil {
		err = s.client.Create(ctx, result)
		have = want
	}
	if have != want || apierrors.IsAlreadyExists(err) {
		marks := maps.Clone(want.GetLabels())
		if inRelease(have) {
			delete(marks, v1alpha1.LabelManagedBy) // Helm knows its objects by this label.
		}
		patch := slices.Concat([]addition{{"add", "/spec", fieldsOf(want).spec}},
			addKeys("/metadata/labels", have.GetLabels(), marks),
			addKeys("/metadata/annotations", have.GetAnnotations(), want.GetAnnotations()))
		if owners != nil {
			patch = append(patch, addition{"add", "/metadata/ownerReferences", owners})
		}
		data, unencodable := json.Marshal(patch)
		utilruntime.Must(unencodable)
		err = s.client.Patch(ctx, result, client.RawPatch(apitypes.JSONPatchType, data))
	}
	if err == nil && inRelease(result) {
		err = s.disown(ctx, result)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", refOf(want), err)
	}
	s.note(s.written, result)
	return nil
}

// addition is an operation of a JSON patch.
type addition struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// addKeys sets the keys one by one where it can, so as to keep one that has only just been added,
// such as the annotation that pauses the controller.
func addKeys(path string, have, want map[string]string) []addition {
	if len(have) == 0 {
		return []addition{{"add", path, want}}
	}
	var patch []addition
	for key, value := range want {
		patch = append(patch, addition{"add", path + "/" + strings.ReplaceAll(key, "/", "~1"), value})
	}
	return patch
}
