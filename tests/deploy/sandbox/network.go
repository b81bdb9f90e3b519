package sandbox

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
)

const (
	// Gateway is the address of the test process, as hosts see it.
	Gateway = "10.244.0.1"
	// ServiceRange holds further addresses on which the test process may listen.
	ServiceRange = "10.96.0.0/24"
	hostRange    = "10.244.1.0/24"
)

var hostsMade atomic.Int32

// Host is a network namespace on the bridge, with an address that none had before it.
type Host struct{ IP, namespace string }

// NewHost makes a host.
func NewHost() (*Host, error) {
	n := hostsMade.Add(1)
	h := &Host{IP: fmt.Sprint("10.244.1.", n), namespace: fmt.Sprint("host", n)}
	return h, shell(`ip netns add $1
		ip link add $1 master switch up type veth peer name eth0 netns $1
		ip -n $1 link set lo up
		ip -n $1 link set eth0 up
		ip -n $1 address add $2/16 dev eth0
		ip -n $1 route add default via $3`, h.namespace, h.IP, Gateway)
}

// CutOff parts the host from the other hosts, but not from the test process.
func (h *Host) CutOff() error {
	return shell(`ip -n $1 route add blackhole $2`, h.namespace, hostRange)
}

// Reconnect undoes CutOff.
func (h *Host) Reconnect() error {
	return shell(`ip -n $1 route delete blackhole $2`, h.namespace, hostRange)
}

// Close removes the host. Its address then answers nobody.
func (h *Host) Close() error { return shell(`ip link delete $1; ip netns delete $1`, h.namespace) }

// Forward passes each connection to the address that target gives then, as a published port or a service does.
func Forward(address string, target func() string) (io.Closer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, target())
		}
	}()
	return listener, nil
}

func relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
