package health

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/apis/meta"
)

// judgeAll takes lines of "API_VERSION KIND VERDICT FIELDS". Each object is at generation 2, and a verdict may end in +paused.
func judgeAll(t *testing.T, judge *Judge, table string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		parts := strings.SplitN(strings.TrimSpace(line), " ", 4)
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: "+parts[0]+", kind: "+parts[1]+", "+parts[3]+"}"), object); err != nil {
			t.Fatal(line, err)
		}
		object.SetGeneration(2)
		result := judge.Judge(object)
		got := string(result.Status)
		if result.Paused {
			got += "+paused"
		}
		if got != parts[2] {
			t.Errorf("%s: got %s (%s)", strings.TrimSpace(line), got, result.Message)
		}
	}
}

func TestAnApplicationsObjects(t *testing.T) {
	judge, err := ForApplications("rules", nil)
	if err != nil {
		t.Fatal(err)
	}
	judgeAll(t, judge, `
apps/v1 Deployment Current spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2}
apps/v1 Deployment InProgress spec: {replicas: 2}, status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2}
apps/v1 Deployment InProgress spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1}
apps/v1 Deployment InProgress spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 3}
apps/v1 Deployment InProgress spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 1}
apps/v1 Deployment Failed status: {observedGeneration: 2, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}
apps/v1 Deployment InProgress+paused spec: {paused: true}, status: {observedGeneration: 2, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}
batch/v1 Job InProgress status: {active: 1, startTime: "2026-01-01T00:00:00Z"}
batch/v1 Job InProgress+paused spec: {suspend: true}
batch/v1 Job Current status: {conditions: [{type: Complete, status: "True"}]}
batch/v1 Job Failed status: {conditions: [{type: Failed, status: "True"}]}
batch/v1 CronJob Current spec: {suspend: true}
networking.k8s.io/v1 Ingress InProgress status: {loadBalancer: {}}
networking.k8s.io/v1 Ingress Current status: {loadBalancer: {ingress: [{hostname: a}]}}
v1 Service Current spec: {type: ClusterIP}
v1 Service InProgress spec: {type: LoadBalancer, clusterIP: 10.0.0.1}
v1 Service Current spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 10.0.0.2}]}}
v1 PersistentVolumeClaim InProgress status: {phase: Pending}
v1 PersistentVolumeClaim Current status: {phase: Bound}
v1 PersistentVolumeClaim Failed status: {phase: Lost}
v1 Pod Failed spec: {restartPolicy: Always}, status: {phase: Failed}
v1 Pod InProgress spec: {restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
v1 Pod Current spec: {restartPolicy: Always}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
apiregistration.k8s.io/v1 APIService InProgress status: {conditions: [{type: Available, status: "False"}]}
v1 Service InProgress metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}
argoproj.io/v1alpha1 Application Current status: {health: {status: Degraded}, winch: {}}
argoproj.io/v1alpha1 Rollout InProgress spec: {}
argoproj.io/v1alpha1 Rollout Current status: {observedGeneration: "2", phase: Healthy}
argoproj.io/v1alpha1 Rollout InProgress status: {observedGeneration: "1", phase: Healthy}
argoproj.io/v1alpha1 Rollout InProgress status: {observedGeneration: "1", phase: Degraded}
argoproj.io/v1alpha1 Rollout InProgress status: {observedGeneration: "2", phase: Progressing}
argoproj.io/v1alpha1 Rollout Failed status: {observedGeneration: "2", phase: Degraded}
argoproj.io/v1alpha1 Rollout InProgress+paused status: {observedGeneration: "2", phase: Paused}
argoproj.io/v1alpha1 Rollout InProgress metadata: {annotations: {rollout.argoproj.io/workload-generation: "5"}}, spec: {workloadRef: {}}, status: {observedGeneration: "2", workloadObservedGeneration: "4", phase: Healthy}
example.com/v1 Widget Current spec: {}
example.com/v1 Widget InProgress status: {conditions: [{type: Ready, status: "False"}]}
example.com/v1 Widget Failed status: {conditions: [{type: Stalled, status: "True"}]}`)
}

func TestRulesComeBeforeArgosChecks(t *testing.T) {
	judge, err := ForApplications("rules", []meta.HealthCheckExpr{
		{APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Current: "true"},
		{APIVersion: "argoproj.io/v1alpha1", Kind: "Application", Current: "status.health.status == 'Healthy'", Failed: "status.health.status == 'Degraded'"},
	})
	if err != nil {
		t.Fatal(err)
	}
	judgeAll(t, judge, `
networking.k8s.io/v1 Ingress Current status: {}
argoproj.io/v1alpha1 Application InProgress spec: {}
argoproj.io/v1alpha1 Application Failed status: {health: {status: Degraded}}
argoproj.io/v1alpha1 Application Current status: {health: {status: Healthy}}`)
}

func TestAKustomizationWaitsForAnApplication(t *testing.T) {
	judgeAll(t, &Judge{}, `
argoproj.io/v1alpha1 Application InProgress spec: {}
argoproj.io/v1alpha1 Application Current status: {health: {status: Healthy}, winch: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]}}
argoproj.io/v1alpha1 Application InProgress status: {health: {status: Healthy}, winch: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}}
argoproj.io/v1alpha1 Application InProgress status: {health: {status: Healthy}, winch: {conditions: [{type: Ready, status: "False", observedGeneration: 2}]}}
argoproj.io/v1alpha1 Application InProgress status: {health: {status: Progressing}, winch: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]}}
argoproj.io/v1alpha1 Application Failed status: {health: {status: Degraded}, winch: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]}}
argoproj.io/v1alpha1 Application Failed status: {winch: {conditions: [{type: Ready, status: "False", observedGeneration: 2}, {type: Stalled, status: "True"}]}}
argoproj.io/v1alpha1 Application Current status: {health: {status: Degraded}}`)
}
