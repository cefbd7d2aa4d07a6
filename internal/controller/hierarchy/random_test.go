package hierarchy_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hnc "github.com/bylaw-dev/bylaw/api/hnc/v1alpha2"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

var seed = flag.Uint64("seed", 1, "the seed of the random run")

// plot is what the random run's admitted requests have said about a name. No name is used twice.
type plot struct {
	parent string
	// above holds every ancestor that it has had, and itself.
	above sets.Set[string]
	// asked is true once a request to delete it was admitted, and mayCascade once a cascade from it was allowed after that.
	sub, cascade, asked, mayCascade bool
	// void is true if its anchor was refused.
	void bool
}

// chaos is a run of random requests. Its model of them shares no code with the controller.
type chaos struct {
	world
	random *rand.Rand
	roots  []string
	counts map[string]int

	mutex         sync.Mutex
	plots         map[string]*plot
	born, deleted sets.Set[string]
}

func TestARandomRunDeletesOnlyWhatWasAskedForAndSettles(t *testing.T) {
	c := &chaos{
		world: start(t), random: rand.New(rand.NewPCG(*seed, 0)), roots: []string{"rnd-east", "rnd-west"},
		counts: map[string]int{}, plots: map[string]*plot{}, born: sets.New[string](), deleted: sets.New[string](),
	}
	for _, root := range c.roots {
		c.grow(root)
		c.banLabel(root)
		c.add(root, "", false)
	}
	stop := c.observe()
	for range testcluster.Size(8, 60) {
		for range 20 {
			c.step()
		}
		if !c.controller.Running() {
			c.controller.Start(t)
		}
		c.eventually(c.settled)
	}
	stop()

	for name := range c.deleted {
		p := c.plots[name]
		if cascaded := p.sub && c.deleted.Has(p.parent) && c.plots[p.parent].mayCascade; !p.asked && !cascaded {
			t.Errorf("%s was deleted, and nobody asked for that: %+v", name, p)
		}
	}
	if t.Logf("seed %d: %v; %d namespaces made, %d deleted", *seed, c.counts, len(c.born), len(c.deleted)); len(c.deleted) == 0 {
		t.Error("the run deleted nothing")
	}
}

func (c *chaos) add(name, parent string, sub bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.plots[name] = &plot{parent: parent, sub: sub, above: sets.New(name)}
}

// lineage returns a name and its ancestors, and whether they end at a root.
func (c *chaos) lineage(name string) (names []string, rooted bool) {
	for ; name != ""; name = c.plots[name].parent {
		if slices.Contains(names, name) {
			return names, false
		}
		names = append(names, name)
	}
	return names, true
}

// pick returns a name that nobody has asked to delete.
func (c *chaos) pick(suits func(name string, p *plot) bool) (string, bool) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.plots)), func(name string) bool { return c.plots[name].void || c.doomed(name) || !suits(name, c.plots[name]) })
	if len(names) == 0 {
		return "", false
	}
	return names[c.random.IntN(len(names))], true
}

func (c *chaos) doomed(name string) bool {
	p := c.plots[name]
	return p.asked || p.sub && c.doomed(p.parent)
}

func (c *chaos) step() {
	name, _ := c.pick(func(string, *plot) bool { return true })
	victim, hasVictim := c.pick(func(name string, _ *plot) bool { return !slices.Contains(c.roots, name) })
	fresh := fmt.Sprint("rnd-", len(c.plots))
	count := func(what string, err error) bool {
		if err != nil {
			what += " refused"
		}
		c.counts[what]++
		return err == nil
	}
	switch roll := c.random.IntN(20); {
	case roll < 5 || !hasVictim:
		c.add(fresh, name, true)
		c.plots[fresh].void = !count("create", c.create(anchor(name, fresh)))
		// Mostly the next request finds the namespace there, and sometimes it does not.
		if wait := c.random.IntN(4) > 0; wait && !c.plots[fresh].void && c.controller.Running() {
			await(c.world, anchor(name, fresh), "a status", func(a *hnc.SubnamespaceAnchor) bool { return a.Status.State != "" })
		}
	case roll < 6:
		c.add(fresh, "", false)
		c.must(c.create(namespace(fresh)))
		count("move", c.move(fresh, name))
	case roll < 8:
		if moved, ok := c.pick(func(name string, p *plot) bool { return !p.sub && !slices.Contains(c.roots, name) }); ok {
			count("move", c.move(moved, name))
		}
	case roll < 10:
		count("delete", c.remove(victim))
	case roll < 12:
		c.add(fresh, victim, true)
		var birth sync.WaitGroup
		child := c.plots[fresh]
		birth.Go(func() { child.void = c.create(anchor(victim, fresh)) != nil })
		count("delete during a birth", c.remove(victim))
		birth.Wait()
	case roll < 14:
		if allow := !c.plots[victim].cascade; count("set cascade", c.allowCascade(victim, allow)) {
			c.plots[victim].cascade = allow
		}
	case roll < 18:
		count("edit a source", c.editSource(name))
	case c.controller.Running():
		c.controller.Kill()
		count("kill", nil)
	default:
		c.controller.Start(c)
	}
	c.notePermissions()
}

func (c *chaos) move(name, parent string) error {
	err := c.setParent(name, parent)
	if err == nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.plots[name].parent = parent
	}
	return err
}

func (c *chaos) remove(name string) error {
	p := c.plots[name]
	var target client.Object = namespace(name)
	if c.random.IntN(2) == 0 && p.sub {
		target = anchor(p.parent, name)
	}
	err := c.delete(target)
	p.asked = err == nil
	return err
}

func (c *chaos) editSource(name string) error {
	source := role(name, "of-"+name)
	if c.random.IntN(4) == 0 {
		return client.IgnoreNotFound(c.delete(source))
	}
	return c.TryApply(c, fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %s, name: %s, annotations: {version: v%d}}}",
		name, source.Name, c.random.Int()))
}

func (c *chaos) notePermissions() {
	for name, p := range c.plots {
		lineage, _ := c.lineage(name)
		p.above.Insert(lineage...)
		if c.doomed(name) && slices.ContainsFunc(p.above.UnsortedList(), func(ancestor string) bool { return c.plots[ancestor].cascade }) {
			p.mayCascade = true
		}
	}
}

// observe follows the run's namespaces until it is stopped, and tests each new subnamespace at once.
func (c *chaos) observe() (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	latest := namespace(c.roots[len(c.roots)-1])
	c.must(c.get(latest))
	events, err := toolswatch.NewRetryWatcherWithContext(ctx, latest.ResourceVersion, &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.Client.Watch(ctx, &corev1.NamespaceList{}, &client.ListOptions{Raw: &options})
		},
	})
	c.must(err)
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range events.ResultChan() {
			if n, ok := event.Object.(*corev1.Namespace); ok && strings.HasPrefix(n.Name, "rnd-") {
				c.see(event.Type, n)
			}
		}
		if ctx.Err() == nil {
			c.Error("the watch ended early")
		}
	})
	stop = func() { cancel(); watching.Wait() }
	c.Cleanup(stop)
	return stop
}

func (c *chaos) see(event watch.EventType, n *corev1.Namespace) {
	if n.DeletionTimestamp != nil {
		c.deleted.Insert(n.Name)
	}
	if event != watch.Added {
		return
	}
	if c.born.Has(n.Name) {
		c.Errorf("%s came back", n.Name)
	}
	c.born.Insert(n.Name)
	// An ordinary ancestor may be in the middle of a move. A line of subnamespaces cannot.
	c.mutex.Lock()
	top := n.Name
	for c.plots[top].sub {
		top = c.plots[top].parent
	}
	c.mutex.Unlock()
	if slices.Contains(c.roots, top) && c.tryBanned(n.Name, top) == nil {
		c.Errorf("the newborn %s admitted what %s refuses", n.Name, top)
	}
}

// settled compares each namespace that has a whole and living lineage with the model.
func (c *chaos) settled() error {
	var namespaces corev1.NamespaceList
	var roles rbacv1.RoleList
	var anchors hnc.SubnamespaceAnchorList
	for _, list := range []client.ObjectList{&anchors, &namespaces, &roles} {
		c.must(c.Client.List(c.Context(), list))
	}
	living := map[string]corev1.Namespace{}
	for _, n := range namespaces.Items {
		if n.DeletionTimestamp == nil {
			living[n.Name] = n
		}
	}
	whole := func(name string) bool {
		lineage, rooted := c.lineage(name)
		return rooted && !slices.ContainsFunc(lineage, func(name string) bool { return living[name].Name == "" })
	}
	for _, a := range anchors.Items {
		if c.plots[a.Name] == nil || !whole(a.Namespace) || c.doomed(a.Namespace) {
			continue
		}
		if held := strings.Contains(a.Status.Message, "when it can be"); c.plots[a.Name].asked && living[a.Name].Name != "" && !held {
			return fmt.Errorf("%s is not deleted yet: %+v", a.Name, a.Status)
		} else if a.DeletionTimestamp == nil && (a.Status.State != hnc.AnchorOk || c.plots[a.Name].asked) {
			return fmt.Errorf("the anchor %s has not settled: %+v", a.Name, a.Status)
		}
	}
	for name := range c.plots {
		if whole(name) {
			if err := c.inherits(living[name], roles.Items); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *chaos) inherits(n corev1.Namespace, roles []rbacv1.Role) error {
	lineage, _ := c.lineage(n.Name)
	if ancestors := tree.Ancestors(n.Labels); !slices.Equal(ancestors, lineage[1:]) {
		return fmt.Errorf("%s is labelled as below %v, and is below %v", n.Name, ancestors, lineage[1:])
	}
	wanted, actual := map[string]string{}, map[string]string{}
	for _, r := range roles {
		if own := r.Name == "of-"+r.Namespace; own && slices.Contains(lineage[1:], r.Namespace) {
			wanted[r.Name] = r.Annotations["version"]
		} else if !own && r.Namespace == n.Name {
			actual[r.Name] = r.Annotations["version"]
		}
	}
	if !maps.Equal(wanted, actual) {
		return fmt.Errorf("%s has the copies %v, want %v", n.Name, actual, wanted)
	}
	if root := lineage[len(lineage)-1]; slices.Contains(c.roots, root) {
		return testcluster.Refusal(c.tryBanned(n.Name, root), "banned by "+root)
	}
	return nil
}
