package podsecurity_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile/podsecurity"
)

// fixtureRoot returns the folder of Pod Security Admission's own Pods: LEVEL/VERSION/{pass,fail}/*.yaml.
func fixtureRoot(t *testing.T) string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/pod-security-admission").Output()
	if err != nil {
		t.Fatalf("finding k8s.io/pod-security-admission: %v", err)
	}
	return filepath.Join(strings.TrimSpace(string(dir)), "test", "testdata")
}

func glob(t *testing.T, parts ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(parts...))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", filepath.Join(parts...), err)
	}
	return paths
}

func parsePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func readPod(t *testing.T, path string) *corev1.Pod {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return parsePod(t, string(data))
}

func TestEveryUpstreamFixtureGetsItsVerdict(t *testing.T) {
	judged := 0
	for _, dir := range glob(t, fixtureRoot(t), "*", "v1.*") {
		broken := judge(t, v1alpha1.PodSecurity{Level: filepath.Base(filepath.Dir(dir)), Version: filepath.Base(dir)})
		for _, path := range glob(t, dir, "*", "*.yaml") {
			judged++
			found := broken(readPod(t, path))
			if passes := filepath.Base(filepath.Dir(path)) == "pass"; passes != (len(found) == 0) {
				t.Errorf("%s: got the violations %q", path, found)
			}
		}
	}
	t.Logf("judged %d fixtures", judged)
}

// Upstream tries each fixture at one level and version only, and none on Windows, in a user
// namespace or in an ephemeral container. So its evaluator is asked about those too.
func TestVariationsOfTheFixturesAgreeWithTheUpstreamEvaluator(t *testing.T) {
	oracle, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var pods []*corev1.Pod
	for _, version := range []string{"v1.18", "v1.37"} {
		for _, path := range glob(t, fixtureRoot(t), "*", version, "*", "*.yaml") {
			pods = append(pods, readPod(t, path))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, standard := range turningPoints() {
		broken := judge(t, v1alpha1.PodSecurity{Level: string(standard.Level), Version: standard.Version.String()})
		for _, fixture := range pods {
			pod := vary(fixture, pods[random.IntN(len(pods))], random)
			want := policy.AggregateCheckResults(oracle.EvaluatePod(standard, &pod.ObjectMeta, &pod.Spec))
			if found := broken(pod); want.Allowed != (len(found) == 0) {
				text, _ := yaml.Marshal(pod)
				t.Fatalf("at %s upstream finds %q and we find %q in\n%s", standard, want.ForbiddenDetail(), found, text)
			}
		}
	}
}

// turningPoints returns both levels at each version where upstream changes a check, and at the one before.
func turningPoints() []psa.LevelVersion {
	minors := map[int]bool{}
	for _, check := range policy.DefaultChecks() {
		for _, revision := range check.Versions {
			minor := revision.MinimumVersion.Minor()
			minors[minor], minors[max(minor-1, 0)] = true, true
		}
	}
	var standards []psa.LevelVersion
	for _, level := range []psa.Level{psa.LevelBaseline, psa.LevelRestricted} {
		standards = append(standards, psa.LevelVersion{Level: level, Version: psa.LatestVersion()})
		for _, minor := range slices.Sorted(maps.Keys(minors)) {
			standards = append(standards, psa.LevelVersion{Level: level, Version: psa.MajorMinorVersion(1, minor)})
		}
	}
	return standards
}

func vary(fixture, other *corev1.Pod, random *rand.Rand) *corev1.Pod {
	pod := fixture.DeepCopy()
	// Upstream's evaluator counts on the API server's default.
	for i, volume := range pod.Spec.Volumes {
		if volume.VolumeSource == (corev1.VolumeSource{}) {
			pod.Spec.Volumes[i].EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
	switch spec := &pod.Spec; random.IntN(6) {
	case 0:
		spec.OS = &corev1.PodOS{Name: corev1.Windows}
	case 1:
		spec.HostUsers = new(false)
	case 2:
		spec.SecurityContext = other.Spec.SecurityContext
	case 3:
		for _, container := range spec.InitContainers {
			spec.EphemeralContainers = append(spec.EphemeralContainers, corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon(container)})
		}
		spec.InitContainers = nil
	}
	return pod
}

func TestViolationsNameThePlaceTheFaultAndTheControl(t *testing.T) {
	got := judge(t, v1alpha1.PodSecurity{Level: "restricted"})(parsePod(t, `
metadata:
  annotations: {container.apparmor.security.beta.kubernetes.io/web: unconfined}
spec:
  hostPID: true
  securityContext:
    runAsUser: 0
    seccompProfile: {type: Unconfined}
    sysctls: [{name: net.ipv4.tcp_rmem}, {name: kernel.msgmax}]
  volumes: [{name: cache, emptyDir: {}}, {name: root, hostPath: {path: /}}]
  containers:
  - name: web
    ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81}, {containerPort: 443, hostPort: 443}]
    securityContext:
      capabilities: {add: [NET_BIND_SERVICE, NET_RAW, SYS_ADMIN]}`))
	want := []string{
		"metadata.annotations: a profile must be runtime/default or localhost/* (AppArmor)",
		"spec.containers[0].ports: must not use a hostPort, and uses 80, 443 (Host Ports)",
		"spec.containers[0].securityContext.allowPrivilegeEscalation: must be set to false (Privilege Escalation)",
		"spec.containers[0].securityContext.capabilities.add: must not include NET_RAW, SYS_ADMIN (Capabilities)",
		"spec.containers[0].securityContext.capabilities.drop: must include ALL (Capabilities)",
		"spec.containers[0].securityContext.runAsNonRoot: must be set to true, here or for the whole Pod (Running as Non-root)",
		"spec.hostPID: must not be true (Host Namespaces)",
		"spec.securityContext.runAsUser: must not be 0 (Running as Non-root user)",
		"spec.securityContext.seccompProfile.type: must be RuntimeDefault or Localhost, not Unconfined (Seccomp)",
		"spec.securityContext.sysctls[1].name: kernel.msgmax is not a safe sysctl (Sysctls)",
		"spec.volumes[1]: must be of the type configMap, secret, projected, emptyDir, persistentVolumeClaim, downwardAPI, csi, ephemeral or image (Volume Types)",
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestABadStandardIsRefusedWithItsRemedy(t *testing.T) {
	for spec, want := range map[string]string{
		`{level: privileged}`:                                                                                            "write baseline or restricted",
		`{level: baseline, version: "1.34"}`:                                                                             "such as v1.34",
		`{level: baseline, exclude: [{control: capabilities}]}`:                                                          `exclude[0]: "capabilities" is not a control; they are HostProcess, `,
		`{level: baseline, exclude: [{control: Capabilities}]}`:                                                          "needs images",
		`{level: baseline, exclude: [{control: Sysctls, images: [x]}]}`:                                                  "takes no images",
		`{level: baseline, exclude: [{control: Sysctls}, {control: Sysctls, values: [x]}]}`:                              "exclude[1]: values need the field",
		`{level: baseline, exclude: [{control: Host Ports, images: [x], field: "spec.containers[*].ports.hostPort"}]}`:   "it restricts containers[*].ports[*].hostPort",
		`{level: baseline, exclude: [{control: SELinux, images: [x], field: spec.securityContext.seLinuxOptions.user}]}`: "takes no images",
	} {
		if _, err := podsecurity.Checks(parseSpec(t, spec)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func parseSpec(t *testing.T, text string) (spec v1alpha1.PodSecurity) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}
