// Package socket supplies TCP connections that cost less for each read and write than package net's.
//
// Package net tells the scheduler of every system call, in case it blocks. Those on a socket never do, but telling
// wakes the scheduler's monitor thread, which then polls every 20 µs and moves goroutines between threads. A node
// that serves bursts of small requests spends up to a tenth of its time on that.
package socket

import (
	"context"
	"net"
)

// Listen opens a TCP port.
func Listen(address string) (net.Listener, error) {
	plain, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return listener{plain}, nil
}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) { return adopt(l.Listener.Accept()) }

// Dial connects to a TCP port.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return adopt(new(net.Dialer).DialContext(ctx, "tcp", address))
}
