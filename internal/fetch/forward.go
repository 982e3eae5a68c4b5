package fetch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/winchcd/winch/internal/artifact"
)

// forward asks a ready pod of the Service for the artifact. The connection ends with ctx, or when the body is closed.
func (s *service) forward(ctx context.Context) (io.ReadCloser, error) {
	pod, port, err := s.readyPod(ctx)
	if err != nil {
		return nil, err
	}
	connection, err := s.dial(ctx, pod)
	if err != nil {
		return nil, fmt.Errorf("pod %s/%s: %w", s.namespace, pod, err)
	}
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	body, err := s.get(ctx, connection, port)
	if err != nil {
		_ = connection.Close()
		return nil, fmt.Errorf("pod %s/%s: %w", s.namespace, pod, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{body, connection}, nil
}

func (s *service) readyPod(ctx context.Context) (name string, port int32, err error) {
	found, err := s.api.CoreV1().Services(s.namespace).Get(ctx, s.name, metav1.GetOptions{})
	if err != nil {
		return "", 0, err
	}
	at := slices.IndexFunc(found.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == s.port })
	if at < 0 || len(found.Spec.Selector) == 0 {
		return "", 0, fmt.Errorf("no pods are selected for port %s of Service %s/%s", s.port, s.namespace, s.name)
	}
	pods, err := s.api.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(found.Spec.Selector)})
	if err != nil {
		return "", 0, err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if port := portOf(pod, found.Spec.Ports[at].TargetPort); port != 0 && isReady(pod) {
			return pod.Name, port, nil
		}
	}
	return "", 0, fmt.Errorf("no pod of Service %s/%s is ready", s.namespace, s.name)
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func portOf(pod *corev1.Pod, target intstr.IntOrString) int32 {
	if target.Type == intstr.Int {
		return target.IntVal
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == target.StrVal {
				return port.ContainerPort
			}
		}
	}
	return 0
}

// dial tries WebSockets, which pass through more proxies, and then SPDY.
func (s *service) dial(ctx context.Context, pod string) (httpstream.Connection, error) {
	address := s.api.CoreV1().RESTClient().Post().Namespace(s.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	tunnel, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, s.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(s.config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	dialer := portforward.NewFallbackDialerForStreaming(tunnel, direct, func(error) bool { return true })

	// Dial takes no context.
	var connection httpstream.Connection
	dialled := make(chan error, 1)
	go func() {
		defer func() {
			// No caller's recovery reaches this goroutine. The value may be secret.
			if cause := recover(); cause != nil {
				dialled <- fmt.Errorf("internal error (%T)", cause)
			}
		}()
		var err error
		connection, _, err = dialer.Dial(portforward.PortForwardProtocolV1Name)
		dialled <- err
	}()
	select {
	case err := <-dialled:
		return connection, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// get sends one HTTP request down a forwarded port.
func (s *service) get(ctx context.Context, connection httpstream.Connection, port int32) (io.Reader, error) {
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	_ = complaints.Close() // This closes only our half.
	go func() {
		// A node that cannot reach the port says so here, and may leave the data stream open.
		if complaint, _ := io.ReadAll(complaints); len(complaint) > 0 {
			_ = connection.Close()
		}
	}()
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url.String(), nil)
	if err != nil {
		return nil, err
	}
	if err := request.Write(data); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(data), request) //nolint:bodyclose // It ends with the connection.
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("port %d did not answer", port)
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusNotFound:
		return nil, artifact.ErrNotFound
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	return response.Body, nil
}
