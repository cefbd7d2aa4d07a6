package lookup

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/controller/follow"
	"github.com/bylaw-dev/bylaw/internal/index"
)

const (
	// clockInterval is how often an index with a clock is written.
	clockInterval = 10 * time.Second
	// etcd keeps every version of an index until it compacts, some minutes later. So under steady churn
	// an index is written at bytesPerSecond, while a lone change is written at once.
	bytesPerSecond, burstBytes = 512 << 10, 64 << 20
	// churn is the number of changes during one write that shows that more will follow.
	churn = 3
)

// kept is an index with its writer.
type kept struct {
	key  client.ObjectKey
	wake follow.Signal
	stop context.CancelFunc

	// The keeper's mutex guards the rest.
	index *index.Index
	// listed holds the sources whose objects are known, or known to be out of reach. Until that is all of
	// them nothing is written, so a controller that starts never replaces an index with a part of one.
	listed sets.Set[index.Source]
	// changes counts those since the last snapshot.
	changes int
	// last is the latest snapshot that was written, and failure the error of a later write.
	last    *index.Snapshot
	failure error
}

func (k *Keeper) startWriter(ctx context.Context, plan index.Plan) *kept {
	x := &kept{
		key: client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: plan.Name()}, wake: follow.NewSignal(),
		index: index.New(plan), listed: sets.New[index.Source](), changes: 1,
	}
	ctx, x.stop = context.WithCancel(ctx)
	go k.keep(ctx, x)
	return x
}

func (k *Keeper) keep(ctx context.Context, x *kept) {
	budget := rate.NewLimiter(bytesPerSecond, burstBytes)
	var clock <-chan time.Time
	if x.index.Plan.Clock {
		clock = time.Tick(clockInterval)
	}
	for version, due := "", false; ctx.Err() == nil; {
		snapshot := k.snapshot(x, due || version != "" && k.hasDrifted(x.key, version))
		if due = false; snapshot == nil {
			select {
			case <-ctx.Done():
			case <-x.wake:
			case <-clock:
				due = true
			}
			continue
		}
		var err error
		version, err = k.write(ctx, snapshot.ConfigMap)
		pause := budget.ReserveN(time.Now(), snapshot.Bytes).Delay()
		if changes := k.record(x, snapshot, err); err != nil {
			pause = time.Second
		} else if changes >= churn {
			pause = max(pause, time.Duration(snapshot.Bytes)*time.Second/bytesPerSecond)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// snapshot returns nil if there is nothing to write.
func (k *Keeper) snapshot(x *kept, evenIfUnchanged bool) *index.Snapshot {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if x.changes == 0 && !evenIfUnchanged || len(x.listed) < len(x.index.Plan.Sources()) {
		return nil
	}
	x.changes = 0
	return new(x.index.Snapshot(time.Now()))
}

// hasDrifted reports whether someone else has changed or deleted a ConfigMap since it was written.
func (k *Keeper) hasDrifted(key client.ObjectKey, written string) bool {
	if k.stored.IsBehind(written) {
		return false
	}
	stored, exists := k.stored.Get(key.Namespace, key.Name)
	return !exists || stored.ResourceVersion != written
}

// write replaces the ConfigMap whole, and returns its resource version.
func (k *Keeper) write(ctx context.Context, configMap *corev1.ConfigMap) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*tick)
	defer cancel()
	configMap.Labels[v1alpha1.LabelPart] = part
	// The client decodes its answer into the object.
	sent := configMap.DeepCopy()
	if err = k.client.Update(ctx, sent); apierrors.IsNotFound(err) {
		err = k.client.Create(ctx, sent)
	}
	return sent.ResourceVersion, err
}

// record notes how a write ended, and returns the number of changes that it lacks.
func (k *Keeper) record(x *kept, snapshot *index.Snapshot, err error) (changes int) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	defer k.written.Raise()
	if x.failure = err; err != nil {
		x.changes++
	} else {
		x.last = snapshot
	}
	return x.changes
}
