// Package local serves the dashboard to one person, on their own machine and with their own kubeconfig.
package local

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"

	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/dashboard/internal/access"
	"github.com/winchcd/winch/dashboard/internal/assets"
	"github.com/winchcd/winch/dashboard/internal/catalog"
	"github.com/winchcd/winch/dashboard/internal/identity"
	"github.com/winchcd/winch/dashboard/internal/service"
	"github.com/winchcd/winch/dashboard/internal/site"
)

// Options describe one run.
type Options struct {
	Config *rest.Config
	// Namespace is shown for each kind that the user may not list in all.
	Namespace        string
	ControlNamespace string
	// Port may be 0, for any that is free.
	Port int
	// Started is given the address, which holds the run's token.
	Started func(address string)
	Log     *slog.Logger
}

// Serve listens on loopback until ctx ends. The process must call render.RunIfWorker first thing.
//
// The token keeps other users of the machine out. It is in no cookie, since a browser sends those to every port.
func Serve(ctx context.Context, options Options) error {
	if !assets.Built() {
		return errors.New("this binary was built without the UI: build it with `make cli`")
	}
	api, err := authentication.NewForConfig(options.Config)
	if err != nil {
		return err
	}
	user, err := access.Self(ctx, api)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(options.Port)))
	if err != nil {
		return err
	}
	defer listener.Close()
	calls, err := service.Start(ctx, service.Options{
		Config: options.Config, Recheck: service.DefaultRecheck, Log: options.Log,
		Catalog: catalog.Options{ControlNamespace: options.ControlNamespace, Fallback: options.Namespace},
	})
	if err != nil {
		return err
	}
	defer calls.Close()

	token := rand.Text()
	handler := site.Site{Service: calls, Identify: func(_ context.Context, r *http.Request) (*identity.User, error) {
		if subtle.ConstantTimeCompare([]byte(site.Token(r)), []byte(token)) != 1 {
			return nil, nil
		}
		return user, nil
	}}.Handler()
	options.Started(fmt.Sprintf("http://%s/#token=%s", listener.Addr(), token))
	return site.Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Another site can point a name of its own at loopback.
		if host, _, _ := net.SplitHostPort(r.Host); host != "127.0.0.1" && host != "localhost" {
			http.Error(w, "Use the address that winch ui printed.", http.StatusMisdirectedRequest)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}
