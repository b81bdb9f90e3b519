package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"flotilla/node/socket"
)

// defaultListen stands for a --listen that was not given. A container's host name resolves to its address.
func defaultListen(all bool) string {
	if name, err := os.Hostname(); all && err == nil {
		return name
	}
	return "127.0.0.1"
}

// resolveListen returns the address of --listen. Clients and peers are sent to it, so it must be a real one.
func resolveListen(host string) (netip.Addr, error) {
	resolved, err := net.ResolveIPAddr("ip", host)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("--listen takes an address or a host name, with no port: %w", err)
	}
	address, _ := netip.AddrFromSlice(resolved.IP)
	if address = address.Unmap(); !address.IsValid() || address.IsUnspecified() {
		return address, fmt.Errorf("--listen %q names no single address: give the one at which clients and peers reach this node, and --listen-all to serve on the others too", host)
	}
	return address, nil
}

// listen opens the port that the flag --KIND-port sets.
func listen(kind string, address netip.AddrPort) (net.Listener, error) {
	listener, err := socket.Listen(address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the port %s is in use: stop the program that has it, or choose another with --%s-port", address, kind)
	}
	return listener, err
}

// checkFree fails if a port cannot be opened. A port held open before it is served would leave clients hanging.
func checkFree(kind string, address netip.AddrPort) error {
	listener, err := listen(kind, address)
	if err != nil {
		return err
	}
	return listener.Close()
}
