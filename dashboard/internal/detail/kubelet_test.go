package detail

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winchcd/winch/internal/testenv"
)

const nodeName = "stand-in"

// podLogs has a channel for each pod's namespace and name.
var podLogs sync.Map

// logOf returns the channel whose text the pod writes. Closing it ends the log.
func logOf(namespace, pod string) chan string {
	log, _ := podLogs.LoadOrStore(namespace+"/"+pod, make(chan string, 10))
	return log.(chan string)
}

// startKubelet serves logs as a kubelet does, for as long as the tests run. Each begins with what was asked for.
func startKubelet(e *testenv.Env) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s\n", r.PathValue("container"), r.URL.RawQuery)
		for r.FormValue("follow") == "true" && http.NewResponseController(w).Flush() == nil {
			select {
			case text, open := <-logOf(r.PathValue("namespace"), r.PathValue("pod")):
				if !open {
					return
				}
				fmt.Fprint(w, text)
			case <-r.Context().Done():
				return
			}
		}
	})
	address := httptest.NewTLSServer(mux).Listener.Addr().(*net.TCPAddr)
	return e.Client.Create(context.Background(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}})
}
