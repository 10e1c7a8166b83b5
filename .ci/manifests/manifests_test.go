// Package manifests checks deploy/kubernetes against the API types of Kubernetes and KEDA, with no cluster.
// It is a module of its own so that the product does not depend on them.
package manifests

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"testing"

	keda "github.com/kedacore/keda/v2/apis/keda/v1alpha1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// render decodes what kubectl would apply. An unknown kind, version or field fails the test.
func render(t *testing.T) (objects []runtime.Object) {
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme, keda.AddToScheme)
	check(t, types.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()

	kustomize := exec.Command("kustomize", "build", "../../deploy/kubernetes")
	kustomize.Stderr = os.Stderr
	documents, err := kustomize.Output()
	check(t, err)
	for document := range bytes.SplitSeq(documents, []byte("\n---\n")) {
		object, _, err := decoder.Decode(document, nil, nil)
		check(t, err)
		objects = append(objects, object)
	}
	return objects
}

func find[T runtime.Object](t *testing.T, objects []runtime.Object) (found T) {
	t.Helper()
	for _, object := range objects {
		if match, ok := object.(T); ok {
			return match
		}
	}
	t.Fatalf("no %T", found)
	return found
}

func TestManifestsFitTogether(t *testing.T) {
	objects := render(t)
	deployment := find[*apps.Deployment](t, objects)
	service := find[*core.Service](t, objects)
	config := find[*core.ConfigMap](t, objects)
	budget := find[*policy.PodDisruptionBudget](t, objects)
	scaler := find[*keda.ScaledObject](t, objects)
	check(t, keda.CheckReplicaCountBoundsAreValid(scaler))
	check(t, keda.ValidateTriggers(scaler.Spec.Triggers))

	pod := deployment.Spec.Template
	processor, trigger := pod.Spec.Containers[0], scaler.Spec.Triggers[0].Metadata
	port := processor.Ports[0].Name
	selects := func(selector labels.Set) bool {
		return len(selector) > 0 && selector.AsSelector().Matches(labels.Set(pod.Labels))
	}
	probes := func(probe *core.Probe, path string) bool {
		return probe != nil && probe.HTTPGet.Path == path && probe.HTTPGet.Port.String() == port
	}
	jobHas := func(text string) bool { return bytes.Contains([]byte(config.Data["job.yaml"]), []byte(text)) }
	isBrokers := func(variable core.EnvVar) bool { return variable.Name == trigger["bootstrapServersFromEnv"] }

	for rule, holds := range map[string]bool{
		"the deployment selects its pods":        selects(deployment.Spec.Selector.MatchLabels),
		"the budget selects the pods":            selects(budget.Spec.Selector.MatchLabels),
		"the service reaches the pods":           selects(service.Spec.Selector) && service.Spec.Ports[0].TargetPort.String() == port,
		"liveness is /healthz":                   probes(processor.LivenessProbe, "/healthz"),
		"readiness is /readyz":                   probes(processor.ReadinessProbe, "/readyz"),
		"memory is limited":                      !processor.Resources.Limits.Memory().IsZero(),
		"the root is read-only":                  *processor.SecurityContext.ReadOnlyRootFilesystem,
		"the job is where the image looks":       pod.Spec.Volumes[0].ConfigMap.Name == config.Name && processor.VolumeMounts[0].MountPath == "/etc/tidemark",
		"the autoscaler alone sets the replicas": scaler.Spec.ScaleTargetRef.Name == deployment.Name && deployment.Spec.Replicas == nil,
		"the autoscaler keeps a replica":         *scaler.Spec.MinReplicaCount > 0,
		"the autoscaler finds the brokers":       slices.ContainsFunc(processor.Env, isBrokers),
		"the autoscaler watches the job's lag":   jobHas("name: "+trigger["consumerGroup"]+"\n") && jobHas("topic: "+trigger["topic"]+","),
	} {
		if !holds {
			t.Errorf("not true: %s", rule)
		}
	}
}
