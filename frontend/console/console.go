// Package console is a node's HTTP port: health checks, Prometheus metrics, and a web console with the JSON
// that it calls. The pages in assets are plain files, served as they are. Who may do what is left to package
// access, and statements to the engine.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"flotilla/api/flotillav1"
	"flotilla/cql/cqlerr"
	"flotilla/frontend/access"
	"flotilla/frontend/engine"
)

// Guard says who may use a route once the cluster asks for logins.
type Guard uint8

// The guards.
const (
	Open     Guard = iota
	LoggedIn       // any role; the engine checks each statement
	Monitor        // a role that meets access.Monitor
)

// Route is one thing that the port serves.
type Route struct {
	Method, Path string
	Guard        Guard

	serve func(*request)
}

// Routes lists everything that the port serves. "/" stands for the console's static files.
var Routes = []Route{
	{http.MethodGet, "/livez", Open, serveLiveness},
	{http.MethodGet, "/readyz", Open, serveReadiness},
	{http.MethodGet, "/", Open, serveAssets},
	{http.MethodGet, "/metrics", Monitor, serveMetrics},
	{http.MethodGet, "/api/cluster", Monitor, serveCluster},
	{http.MethodGet, "/api/activity", Monitor, serveActivity},
	{http.MethodGet, "/api/session", LoggedIn, serveSession},
	{http.MethodGet, "/api/schema", LoggedIn, serveSchema},
	{http.MethodPost, "/api/query", LoggedIn, serveQuery},
}

// Node is what the console needs of the node that it runs on.
type Node interface {
	Admin() flotillav1.AdminServiceServer
	CaughtUp() bool
	// Draining reports whether the node is being made ready to stop.
	Draining() bool
	// Activities returns, by node id, what each node that answers has passed to ShareActivity.
	Activities(context.Context) map[string][]byte
	ShareActivity(report func() []byte)
}

// Backend is a node that serves clients.
type Backend struct {
	Node    Node
	Engine  *engine.Engine
	Metrics prometheus.Gatherer
}

// Server is an http.Handler. It exists before its Backend does, as a node may wait long for its peers, and
// must be seen to be alive meanwhile.
type Server struct {
	mux     http.ServeMux
	hosts   hostNames
	backend atomic.Pointer[Backend]
}

// NewServer returns a server that answers to addresses, to localhost and to the given host names.
func NewServer(hosts []string) *Server {
	s := &Server{hosts: newHostNames(hosts)}
	for _, route := range Routes {
		s.mux.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) {
			req := &request{Request: r, out: w, Backend: s.backend.Load()}
			if route.Guard == Open || s.admit(req, route.Guard) {
				route.serve(req)
			}
		})
	}
	return s
}

// Attach starts serving a backend.
func (s *Server) Attach(b *Backend) {
	b.Node.ShareActivity(func() []byte { return reportActivity(b.Engine.Requests()) })
	s.backend.Store(b)
}

// Detach makes the node unready, and turns away every request that needs the backend.
func (s *Server) Detach() { s.backend.Store(nil) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setBrowserPolicy(w.Header())
	s.mux.ServeHTTP(w, r)
}

// request is one HTTP request. Unless its route is Open, it has a Backend and a user.
type request struct {
	*http.Request
	*Backend
	out    http.ResponseWriter
	client netip.AddrPort
	user   *access.User
}

const notServing = "this node is not serving: it is starting, waiting for its peers, or stopping"

// admit logs a request in, or answers it with a refusal.
func (s *Server) admit(r *request, guard Guard) bool {
	if err := s.hosts.checkSource(r.Request); err != nil {
		http.Error(r.out, err.Error(), http.StatusForbidden)
		return false
	}
	if r.Backend == nil {
		http.Error(r.out, notServing, http.StatusServiceUnavailable)
		return false
	}
	r.client, _ = netip.ParseAddrPort(r.RemoteAddr) // net/http printed it from one
	var err error
	r.user, err = r.Engine.Gate().LoginBasic(r.Context(), r.client.Addr(), r.Header.Get("Authorization"))
	if err == nil && guard == Monitor {
		err = r.user.Check(access.Monitor)
	}
	if err != nil {
		r.fail(err)
	}
	return err == nil
}

// fail answers with an error's message, as plain text.
func (r *request) fail(err error) {
	status := http.StatusBadRequest
	switch cqlerr.From(err).Code {
	case cqlerr.BadCredentials:
		status = http.StatusUnauthorized
		// The console has a form of its own. A challenge would make the browser ask instead, and keep the answer.
		if !strings.HasPrefix(r.URL.Path, "/api/") {
			r.out.Header().Set("WWW-Authenticate", `Basic realm="Flotilla", charset="UTF-8"`)
		}
	case cqlerr.Unauthorized:
		status = http.StatusForbidden
	case cqlerr.Overloaded:
		status = http.StatusTooManyRequests
	case cqlerr.Unavailable, cqlerr.IsBootstrapping:
		status = http.StatusServiceUnavailable
	case cqlerr.ReadTimeout, cqlerr.WriteTimeout:
		status = http.StatusGatewayTimeout
	case cqlerr.ServerError, cqlerr.ReadFailure, cqlerr.TruncateError:
		status = http.StatusInternalServerError
	}
	http.Error(r.out, err.Error(), status)
}

func (r *request) reply(body any) {
	r.out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(r.out).Encode(body) // the client has gone
}

func serveLiveness(r *request) { fmt.Fprintln(r.out, "alive") }

func serveReadiness(r *request) {
	switch {
	case r.Backend == nil:
		http.Error(r.out, notServing, http.StatusServiceUnavailable)
	case r.Node.Draining():
		http.Error(r.out, "this node is draining", http.StatusServiceUnavailable)
	case !r.Node.CaughtUp():
		http.Error(r.out, "this node is catching up", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(r.out, "ready")
	}
}

func serveMetrics(r *request) {
	// A compressor would take more memory than the page.
	promhttp.HandlerFor(r.Metrics, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(r.out, r.Request)
}

//go:embed assets
var embedded embed.FS

func serveAssets(r *request) {
	assets, _ := fs.Sub(embedded, "assets") // the name is valid
	http.FileServerFS(assets).ServeHTTP(r.out, r.Request)
}
