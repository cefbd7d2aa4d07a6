// Package pod holds what bylaw knows of Pods and of the kinds that make them.
package pod

import "github.com/bylaw-dev/bylaw/api/v1alpha1"

// Most rules on pods run over their containers, and authors join the lists in many ways. All of
// those become one variable, which every rule in a policy shares and a gate computes once.

// ContainerLists names the lists of containers in a Pod's spec. Only the last cannot be in a template.
var ContainerLists = []string{"containers", "initContainers", "ephemeralContainers"}

// Controllers lists the built-in kinds whose templates `podControllers: Auto` judges.
var Controllers = []v1alpha1.PodTemplate{
	{Kind: "Deployment", Path: "spec.template"},
	{Kind: "ReplicaSet", Path: "spec.template"},
	{Kind: "StatefulSet", Path: "spec.template"},
	{Kind: "DaemonSet", Path: "spec.template"},
	{Kind: "Job", Path: "spec.template"},
	{Kind: "CronJob", Path: "spec.jobTemplate.spec.template"},
	{Kind: "ReplicationController", Path: "spec.template"},
}
