package main

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/pflag"

	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/console"
	"flotilla/frontend/engine"
	"flotilla/frontend/metrics"
	"flotilla/node"
)

type httpOptions struct {
	port  uint16
	hosts []string
}

func (o *httpOptions) addFlags(flags *pflag.FlagSet) {
	flags.Uint16Var(&o.port, "http-port", option.HTTPPort, "the port for the console, metrics and health checks")
	flags.Var(option.NewHosts(&o.hosts), "http-hosts", "more host names under which the console and metrics answer without TLS")
}

// webPort is the HTTP port. Unlike a door it opens before the node joins, so that a node which waits for its
// peers is seen to be alive.
type webPort struct {
	address  netip.AddrPort
	console  *console.Server
	registry *prometheus.Registry
	failure  chan error
}

// start serves the port until stop is called. name is the node's own, and secure is nil for plain HTTP.
func (o *httpOptions) start(config node.Config, bound netip.Addr, name string, secure *tls.Config) (w *webPort, stop func(), err error) {
	w = &webPort{
		address:  netip.AddrPortFrom(bound, o.port),
		console:  console.NewServer(slices.Concat(o.hosts, config.Join, []string{name})),
		registry: prometheus.NewRegistry(),
		failure:  make(chan error, 1),
	}
	listener, err := listen("http", w.address)
	if err != nil {
		return nil, nil, err
	}
	if listener = w.count(listener, "http"); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server := &http.Server{
		Handler:     w.console,
		ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		// It reports every failed handshake, which any stranger can cause.
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
	go func() { w.failure <- server.Serve(listener) }()
	return w, func() { _ = server.Close() }, nil
}

func (w *webPort) count(listener net.Listener, protocol string) net.Listener {
	return metrics.CountConnections(listener, protocol, w.registry)
}

// attach is called once the doors are open, as it lets the node say that it is ready.
func (w *webPort) attach(member *node.Node, statements *engine.Engine) {
	w.registry.MustRegister(member.Metrics(), statements.Requests(),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	w.console.Attach(&console.Backend{Node: member, Engine: statements, Metrics: w.registry})
}
