package main

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"

	"github.com/spf13/pflag"

	"flotilla/cmd/flotilla/option"
	"flotilla/node"
)

// advertiseOptions are for a node that clients reach through a port mapping.
type advertiseOptions struct{ cql, grpc string }

func (o *advertiseOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.cql, "advertise", "", "where CQL clients reach this node, as host or host:port (default: where it listens)")
	flags.StringVar(&o.grpc, "advertise-grpc", "", "where gRPC clients do (default: the host of --advertise, and --grpc-port)")
}

// apply replaces the addresses that clients are told.
func (o advertiseOptions) apply(config *node.Config) (err error) {
	if o.cql != "" {
		if config.CQLAddress, err = resolveAdvertised(o.cql, config.CQLAddress.Port()); err != nil {
			return fmt.Errorf("--advertise %w", err)
		}
	}
	if config.GRPCAddress, err = resolveAdvertised(cmp.Or(o.grpc, config.CQLAddress.Addr().String()), config.GRPCAddress.Port()); err != nil {
		return fmt.Errorf("--advertise-grpc %w", err)
	}
	return nil
}

// resolveAdvertised returns an address, as the system tables have no place for a name.
func resolveAdvertised(address string, defaultPort uint16) (netip.AddrPort, error) {
	resolved, err := net.ResolveTCPAddr("tcp", option.WithPort(address, defaultPort))
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("takes host or host:port: %w", err)
	}
	host, port := resolved.AddrPort().Addr().Unmap(), resolved.AddrPort().Port()
	if !host.IsValid() || host.IsUnspecified() || port == 0 {
		return netip.AddrPort{}, fmt.Errorf("%q names no place to connect to: give the address and port that clients use", address)
	}
	return netip.AddrPortFrom(host, port), nil
}
