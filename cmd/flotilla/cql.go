package main

import (
	"crypto/tls"
	"net"

	"github.com/spf13/pflag"

	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/native"
)

type cqlDoor struct{ port uint16 }

func (d *cqlDoor) addFlags(flags *pflag.FlagSet) {
	flags.Uint16Var(&d.port, "cql-port", option.CQLPort, "the port for CQL clients")
}

func (d *cqlDoor) place() (string, uint16) { return "cql", d.port }

func (*cqlDoor) open(b *backend) (func(net.Listener) error, func()) {
	server := native.NewServer(b.engine)
	b.member.OnDrain(server.Drain)
	return func(listener net.Listener) error {
		if b.tls != nil {
			listener = tls.NewListener(listener, b.tls)
		}
		return server.Serve(listener)
	}, func() { _ = server.Close() }
}
