package schema

import (
	"math"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func workloadDefaults() []defaulter {
	return []defaulter{
		on(defaultDeployment),
		on(defaultDaemonSet),
		on(defaultStatefulSet),
		on(defaultJob),
		on(defaultAutoscaler),
		on(func(spec *appsv1.ReplicaSetSpec) { point(&spec.Replicas, 1) }),
		on(func(autoscaler *autoscalingv1.HorizontalPodAutoscaler) {
			point(&autoscaler.Spec.MinReplicas, 1)
			if autoscaler.Annotations["autoscaling.alpha.kubernetes.io/metrics"] == "" {
				point(&autoscaler.Spec.TargetCPUUtilizationPercentage, 80)
			}
		}),
		on(func(controller *corev1.ReplicationController) {
			point(&controller.Spec.Replicas, 1)
			if template := controller.Spec.Template; template != nil {
				inheritLabels(&controller.Spec.Selector, template.Labels)
				inheritLabels(&controller.Labels, template.Labels)
			}
		}),
		on(func(spec *batchv1.CronJobSpec) {
			fill(&spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
			point(&spec.Suspend, false)
			point(&spec.SuccessfulJobsHistoryLimit, 3)
			point(&spec.FailedJobsHistoryLimit, 1)
		}),
		on(func(pattern *batchv1.PodFailurePolicyOnPodConditionsPattern) {
			fill(&pattern.Status, corev1.ConditionTrue)
		}),
	}
}

// inheritLabels shares the map, as the server does: the labels that it then adds to a Job's template show on the Job.
func inheritLabels(labels *map[string]string, from map[string]string) {
	if len(*labels) == 0 {
		*labels = from
	}
}

func defaultDeployment(spec *appsv1.DeploymentSpec) {
	point(&spec.Replicas, 1)
	point(&spec.RevisionHistoryLimit, 10)
	point(&spec.ProgressDeadlineSeconds, 600)
	strategy := &spec.Strategy
	fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		point(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		point(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		point(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
}

func defaultDaemonSet(spec *appsv1.DaemonSetSpec) {
	point(&spec.RevisionHistoryLimit, 10)
	strategy := &spec.UpdateStrategy
	fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		point(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		point(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		point(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
}

func defaultStatefulSet(spec *appsv1.StatefulSetSpec) {
	point(&spec.Replicas, 1)
	point(&spec.RevisionHistoryLimit, 10)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	point(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		point(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		point(&strategy.RollingUpdate.Partition, 0)
	}
	for i := range spec.VolumeClaimTemplates {
		spec.VolumeClaimTemplates[i].SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
	}
}

// defaultJob takes a Job and not its spec, since a CronJob's template gets none of this.
func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		point(&spec.Completions, 1)
	}
	point(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		point(&spec.BackoffLimit, math.MaxInt32)
	}
	point(&spec.BackoffLimit, 6)
	if spec.PodFailurePolicy != nil {
		point(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	point(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	point(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	point(&spec.Suspend, false)
	point(&spec.ManualSelector, false)
	inheritLabels(&job.Labels, spec.Template.Labels)
}

func defaultAutoscaler(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	point(&spec.MinReplicas, 1)
	if len(spec.Metrics) == 0 {
		spec.Metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{
				Name:   corev1.ResourceCPU,
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(80))},
			},
		}}
	}
	if behavior := spec.Behavior; behavior != nil {
		byPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
		byPercent := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
		defaultScalingRules(&behavior.ScaleUp, byPods, byPercent)
		defaultScalingRules(&behavior.ScaleDown, byPercent)
		point(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
	}
}

func defaultScalingRules(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	point(rules, autoscalingv2.HPAScalingRules{})
	point(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*rules).Policies == nil {
		(*rules).Policies = policies
	}
}
