package tree

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Level is where a namespace stands, by its tree labels.
type Level struct {
	// Root is its farthest ancestor, or else itself.
	Root  string
	Depth int
}

// LevelOf returns the level of a namespace.
func LevelOf(namespace metav1.Object) Level {
	names := append([]string{namespace.GetName()}, Ancestors(namespace.GetLabels())...)
	return Level{Root: names[len(names)-1], Depth: len(names) - 1}
}

// Usage adds up how much of something the trees hold, for a cap on each tree.
type Usage map[Level]int

// At returns what counts against a namespace: what its tree holds at its own level and above. What
// lies deeper does not, so no descendant can take the room of an ancestor.
func (u Usage) At(level Level) (sum int) {
	for ; level.Depth >= 0; level.Depth-- {
		sum += u[level]
	}
	return sum
}
