package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/batch"
)

// records holds the last good version of each bylaw. Each is stored as a ControllerRevision in the
// controller's namespace, so that a broken edit is survived across a restart as well.
type records struct {
	reader client.Reader
	writer client.Writer

	good map[id]*version
	// stored holds the versions that the cluster has, by the name of their ControllerRevision.
	stored map[string]*version
	// latest orders the revisions, in case a crash leaves two of one bylaw.
	latest int64
}

// load reads the stored versions, the first time.
func (r *records) load(ctx context.Context) error {
	if r.stored != nil {
		return nil
	}
	var list appsv1.ControllerRevisionList
	if err := r.reader.List(ctx, &list, client.InNamespace(v1alpha1.SystemNamespace), client.HasLabels{v1alpha1.LabelPart}); err != nil {
		return fmt.Errorf("read the last good versions: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	r.good, r.stored = map[id]*version{}, map[string]*version{}
	for _, revision := range list.Items {
		v := &version{}
		if err := json.Unmarshal(revision.Data.Raw, v); err != nil {
			log.FromContext(ctx).Error(err, "ignoring a record that cannot be read", "controllerRevision", revision.Name)
			continue
		}
		r.good[v.id()], r.stored[revision.Name], r.latest = v.seal(), v, revision.Revision
	}
	return nil
}

// lastGood returns the last good version of the same bylaw, if there is one. A bylaw that was deleted
// and made again is not the same.
func (r *records) lastGood(of *version) *version {
	if good := r.good[of.id()]; good != nil && good.UID == of.UID {
		return good
	}
	return nil
}

// lastGoodOrOwn also trusts the status of a ClusterBylaw, so that it outlasts a stricter release even
// if its record was lost. A tenant may be able to write the status of a Bylaw.
func (r *records) lastGoodOrOwn(c *candidate) *version {
	if good := r.lastGood(c.version); good != nil || c.Namespace != "" || !c.wasAccepted || !c.accepted() {
		return good
	}
	own := *c.version
	return &own
}

// candidates returns the last good versions of a part, to stand in for those that cannot be read.
func (r *records) candidates(part string) []*candidate {
	var candidates []*candidate
	for _, good := range r.good {
		if good.Part == part {
			own := *good
			candidates = append(candidates, &candidate{version: &own})
		}
	}
	return candidates
}

// keep makes the versions in force the last good ones, and forgets all others.
func (r *records) keep(candidates []*candidate) {
	r.good = map[id]*version{}
	r.remember(candidates)
}

func (r *records) remember(candidates []*candidate) {
	for _, c := range candidates {
		if c.inForce != nil {
			r.good[c.id()] = c.inForce
		}
	}
}

// save stores the new versions, and then deletes those that they replace.
func (r *records) save(ctx context.Context) batch.Failures[id] {
	var fresh []*version
	for _, good := range r.good {
		if r.stored[good.recordName()] == nil {
			fresh = append(fresh, good)
		}
	}
	r.latest++
	failed := batch.Do(fresh, (*version).id, func(v *version) error {
		err := r.writer.Create(ctx, &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: v1alpha1.SystemNamespace, Name: v.recordName(),
				Labels:      map[string]string{v1alpha1.LabelPart: v.Part},
				Annotations: map[string]string{v1alpha1.AnnotationSources: v.id().Key},
			},
			Data:     runtime.RawExtension{Raw: mustMarshal(v)},
			Revision: r.latest,
		})
		if client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("record the last good version: %w", err)
		}
		return nil
	})
	for _, v := range fresh {
		if failed[v.id()] == nil {
			r.stored[v.recordName()] = v
		}
	}
	for name, v := range r.stored {
		if good := r.good[v.id()]; failed[v.id()] != nil || good != nil && good.recordName() == name {
			continue
		}
		err := r.writer.Delete(ctx, &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: name}})
		if client.IgnoreNotFound(err) != nil {
			failed[v.id()] = fmt.Errorf("delete an old record: %w", err)
		} else {
			delete(r.stored, name)
		}
	}
	return failed
}

func (v *version) recordName() string { return "bylaw-" + v.hash }
