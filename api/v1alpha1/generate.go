package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Generate makes an object for each stored object that the bylaw matches, its trigger. It holds Object or Copy.
type Generate struct {
	// Name is unique among the bylaw's rules and entries.
	Name string `json:"name"`
	// Description says what the object is for.
	Description string `json:"description,omitempty"`
	// ForEach is CEL that gives a list. The entry is repeated for each value, which it reads as `item`.
	ForEach string `json:"forEach,omitempty"`
	// Variables follow those of the bylaw, and may read `item`.
	Variables []Variable `json:"variables,omitempty"`
	// When is CEL that makes the entry conditional.
	When string `json:"when,omitempty"`
	// Object is the manifest to make. ${CEL} is substituted in its keys and values, but not in apiVersion and kind.
	// Without a namespace it goes into the trigger's.
	// +kubebuilder:pruning:PreserveUnknownFields
	Object *runtime.RawExtension `json:"object,omitempty"`
	// Copy names the objects to copy.
	Copy *Copy `json:"copy,omitempty"`
	// Namespaces lists, with * and ? as wildcards, where else than into its own namespace a trigger's values may send the object.
	Namespaces []string `json:"namespaces,omitempty"`
	// Sync restores the object after an edit or a deletion, and follows its source. With false it is made once. The default is true.
	Sync *bool `json:"sync,omitempty"`
	// Prune deletes the object once nothing calls for it. Otherwise it is left in place.
	Prune bool `json:"prune,omitempty"`
	// Orphan, beside Prune, leaves the object in place when the entry or the bylaw is deleted.
	Orphan bool `json:"orphan,omitempty"`
	// Triggers says whether objects that are older than the entry count. The default is All.
	Triggers Triggers `json:"triggers,omitempty"`
	// Adopt takes over an existing object that has the wanted name and all of these labels.
	Adopt map[string]string `json:"adopt,omitempty"`
}

// Copy names a source by Name, or several by Selector. A source is never computed, so no trigger can choose it.
type Copy struct {
	// Kind is spelt as in a match.
	Kind      string                `json:"kind"`
	Namespace string                `json:"namespace,omitempty"`
	Name      string                `json:"name,omitempty"`
	Selector  *metav1.LabelSelector `json:"selector,omitempty"`
	// To places the copy. By default it has the source's name, in the trigger's namespace.
	To *CopyTarget `json:"to,omitempty"`
}

// CopyTarget places a copy. ${CEL} is substituted in both fields.
type CopyTarget struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// Triggers says whether objects that are older than a generate entry count.
//
// +kubebuilder:validation:Enum=All;Written;Created
type Triggers string

// The values of Triggers. A trigger that has its object already always counts.
const (
	// TriggersAll takes old and new alike.
	TriggersAll Triggers = "All"
	// TriggersWritten takes those that were created or updated after the entry.
	TriggersWritten Triggers = "Written"
	// TriggersCreated takes those that were created after the entry.
	TriggersCreated Triggers = "Created"
)

// GeneratedStatus counts the objects of one generate entry.
type GeneratedStatus struct {
	Name string `json:"name"`
	// Made counts those that are as the entry wants them.
	Made int32 `json:"made"`
	// Missing counts those that are not: the action is not Enforce, or they could not be worked out or written.
	Missing int32 `json:"missing"`
	// Conflicts counts those whose name is taken by an object that the entry did not make.
	Conflicts int32 `json:"conflicts"`
}

// ConditionGenerated is true when every object that a bylaw's generate entries call for exists.
const ConditionGenerated = "Generated"

// The marks of a generated object.
const (
	// LabelGenerated says how the controller treats the object: GeneratedSynced or GeneratedUnsynced.
	LabelGenerated = "bylaw.dev/generated"
	// GeneratedSynced objects are guarded, and restored.
	GeneratedSynced = "synced"
	// GeneratedUnsynced objects may be edited and deleted.
	GeneratedUnsynced = "unsynced"
	// AnnotationGeneratedAs holds the object's own KIND/NAMESPACE/NAME. Controllers and people pass labels
	// and annotations on to other objects, and there the marks mean nothing.
	AnnotationGeneratedAs = "bylaw.dev/generated-as"
	// AnnotationGeneratedBy holds, as JSON, the bylaw, the entry and the trigger that the object came from.
	AnnotationGeneratedBy = "bylaw.dev/generated-by"
)
