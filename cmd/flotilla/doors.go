package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"flotilla/frontend/engine"
	"flotilla/node"
)

const (
	// A node that cannot catch up in this time opens its ports anyway, to tell clients what it lacks.
	catchUpPatience = 3 * time.Second
	readyPoll       = 5 * time.Millisecond
	readyLine       = "ready"
)

// door is one port for clients, with its flags.
type door interface {
	addFlags(flags *pflag.FlagSet)
	// place returns the KIND in the flag --KIND-port, and that flag's value.
	place() (kind string, port uint16)
	// open returns a function that serves a plain listener until stop is called.
	open(b *backend) (serve func(net.Listener) error, stop func())
}

// backend is what the doors lead to.
type backend struct {
	config node.Config
	// bound is the address on which the ports open.
	bound  netip.Addr
	member *node.Node
	engine *engine.Engine
	// tls is nil unless clients must speak TLS. A door that changes it changes a clone.
	tls       *tls.Config
	web       *webPort
	slowQuery time.Duration
}

func doorAddress(d door, bound netip.Addr) (kind string, address netip.AddrPort) {
	kind, port := d.place()
	return kind, netip.AddrPortFrom(bound, port)
}

// serveClients runs the doors until something fails, or until ctx ends and the node has drained.
func serveClients(ctx context.Context, doors []door, b *backend, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	patience, stopWaiting := context.WithTimeout(ctx, catchUpPatience)
	defer stopWaiting()
	awaitReady(patience, b.member)

	b.engine = engine.New(b.member, b.member, b.member)
	defer b.engine.Close()
	b.engine.Requests().Slow.LogAbove(b.slowQuery, b.config.Logger)
	stopped := make(chan error, len(doors))
	serving := []any{"id", b.member.Local().ID, "version", version()}
	for _, door := range doors {
		kind, address := doorAddress(door, b.bound)
		listener, err := listen(kind, address)
		if err != nil {
			return err
		}
		serve, stop := door.open(b)
		defer stop()
		go func() { stopped <- serve(b.web.count(listener, kind)) }()
		serving = append(serving, kind, address)
	}
	b.web.attach(b.member, b.engine)
	defer b.web.console.Detach()
	serving = append(serving, "http", b.web.address)
	go func() {
		if awaitReady(ctx, b.member) {
			b.config.Logger.Info("serving", serving...)
			fmt.Fprintln(out, readyLine)
		}
	}()
	select {
	case err := <-stopped:
		return err
	case err := <-b.web.failure:
		return err
	case err := <-b.member.Failure():
		return err
	case <-ctx.Done():
		b.member.Drain(func(step string) { b.config.Logger.Info("stopping", "step", step) })
		return nil
	}
}

func awaitReady(ctx context.Context, member *node.Node) bool {
	for ; ctx.Err() == nil; time.Sleep(readyPoll) {
		if member.Ready() {
			return true
		}
	}
	return false
}
