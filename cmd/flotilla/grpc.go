package main

import (
	"net"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"flotilla/api/flotillav1"
	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/rpc"
	"flotilla/frontend/transfer"
)

type grpcDoor struct{ port uint16 }

func (d *grpcDoor) addFlags(flags *pflag.FlagSet) {
	flags.Uint16Var(&d.port, "grpc-port", option.GRPCPort, "the port for gRPC clients and this command line")
}

func (d *grpcDoor) place() (string, uint16) { return "grpc", d.port }

func (*grpcDoor) open(b *backend) (func(net.Listener) error, func()) {
	var options []grpc.ServerOption
	if b.tls != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(b.tls)))
	}
	server := rpc.NewServer(b.engine, b.member, options...)
	flotillav1.RegisterAdminServiceServer(server, b.member.Admin())
	flotillav1.RegisterBackupServiceServer(server, transfer.NewService(b.member, b.engine.Gate()))
	b.member.OnDrain(server.Drain)
	return server.Serve, server.Close
}
