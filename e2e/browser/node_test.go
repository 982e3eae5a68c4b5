//go:build browser

package browser

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// crashingImage is the one whose containers keep exiting.
const crashingImage = "registry.example.com/payments:2.4.0"

const crashLog = `12:04:31 INFO  starting payments 2.4.0
12:04:31 INFO  loading configuration from the environment
12:04:31 INFO  connecting to postgres.data:5432
12:04:32 INFO  connected, schema version 41
12:04:32 ERROR PAYMENT_GATEWAY_URL is not set
12:04:32 FATAL invalid configuration, exiting
`

// simulateNode adds logs and crashes to the stack's stand-in for a kubelet.
func (h harness) simulateNode() {
	ctx := h.Context()
	h.must(h.stack.SimulatePods(ctx))

	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", serveLog)
	kubelet := httptest.NewTLSServer(routes)
	h.Cleanup(func() {
		kubelet.CloseClientConnections()
		kubelet.Close()
	})
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "simulated"}}
	patch := client.MergeFrom(node.DeepCopy())
	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	h.must(h.stack.Client.Status().Patch(ctx, node, patch))

	// Whatever fails in this loop is tried again in its next round.
	go func() {
		_ = h.stack.Follow(ctx, func() bool {
			var pods corev1.PodList
			_ = h.stack.Seen.List(ctx, &pods)
			for i := range pods.Items {
				if running := pods.Items[i].Status.ContainerStatuses; len(running) > 0 && running[0].Image == crashingImage && running[0].Ready {
					_ = h.stack.Client.Status().Update(ctx, crashed(&pods.Items[i]))
				}
			}
			return false
		})
	}()
}

func crashed(running *corev1.Pod) *corev1.Pod {
	pod := running.DeepCopy()
	pod.Status.Conditions[0].Status = corev1.ConditionFalse
	container := &pod.Status.ContainerStatuses[0]
	container.Ready, container.RestartCount = false, 5
	container.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off 2m40s restarting failed container"}}
	container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
	return pod
}

func serveLog(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.PathValue("pod"), "payments-") {
		fmt.Fprint(w, crashLog)
		return
	}
	fmt.Fprintf(w, "\x1b[32mINFO\x1b[0m listening on :8080\nWARN odd input %s\n", markup)
	for n := 1; r.URL.Query().Get("follow") == "true" && http.NewResponseController(w).Flush() == nil; n++ {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(200 * time.Millisecond):
			fmt.Fprintf(w, "INFO served request %d\n", n)
		}
	}
}
