package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"

	"flotilla/cmd/flotilla/option"
	"flotilla/node"
	"flotilla/node/folder"
)

type serveOptions struct {
	node              node.Config
	data, listen      string
	listenAll         bool
	advertise         advertiseOptions
	join              []string
	cql               cqlDoor
	grpc              grpcDoor
	http              httpOptions
	security          securityOptions
	peerPort          uint16
	log               logOptions
	logMiB, bufferMiB uint32
	exitWithStdin     bool
}

func newServe() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve --data DIR",
		Short: "Run one node",
		Long: "Run one node, and print \"ready\" once it serves. With no --join it is a cluster of its own.\n" +
			"Nodes that are given the same --join list form one cluster, in whatever order they start.",
		Example: "  flotilla serve --data data\n" +
			"  flotilla serve --data data2 --listen 127.0.0.2 --join 127.0.0.1,127.0.0.2,127.0.0.3",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.serve(cmd.Context(), cmd.OutOrStdout()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.data, "data", "", "the node's data folder")
	flags.StringVar(&o.listen, "listen", "", "the address or host name to serve on (default 127.0.0.1, or with --listen-all the host name)")
	flags.BoolVar(&o.listenAll, "listen-all", false, "open the ports on every address of this machine, as a container needs")
	o.advertise.addFlags(flags)
	flags.StringVar(&o.node.Name, "name", "",
		"the host name by which other nodes find this one, and under which it replaces a lost member (default: --listen)")
	flags.Var(option.NewHosts(&o.join), "join", "every node of a new cluster, or some of a running one, as host or host:peer-port")
	for _, door := range o.doors() {
		door.addFlags(flags)
	}
	o.http.addFlags(flags)
	o.security.addFlags(flags)
	flags.Uint16Var(&o.peerPort, "peer-port", option.PeerPort, "the port for other nodes")
	flags.StringVar(&o.node.ClusterName, "cluster-name", "Flotilla", "the name that clients see")
	flags.StringVar(&o.node.Datacenter, "datacenter", "datacenter1", "the node's datacenter")
	flags.StringVar(&o.node.Rack, "rack", "rack1", "the node's rack")
	flags.DurationVar(&o.node.FollowerStaleness, "follower-staleness", 0,
		"how stale a read at ONE may be in return for not asking the leader")
	o.node.SplitBytes = node.DefaultSplitBytes
	flags.Var(sizeFlag{bytes: &o.node.SplitBytes, least: 1 << 20}, "split-size", "the size above which a range splits")
	flags.DurationVar(&o.node.RebuildAfter, "rebuild-after", 15*time.Minute,
		"how long a node may be down before its replicas are rebuilt on others; 0 never does")
	flags.Uint32Var(&o.node.TransferMiB, "transfer-mib", 100, "the MiB a second at which this node sends replicas to others; 0 is no limit")
	o.log.addFlags(flags)
	// For dev and the tests: small sizes force flushes and snapshots, and a node must not outlive its parent.
	flags.Uint32Var(&o.logMiB, "raft-log-mib", 0, "")
	flags.Uint32Var(&o.bufferMiB, "write-buffer-mib", 0, "")
	flags.BoolVar(&o.exitWithStdin, "exit-with-stdin", false, "")
	for _, name := range []string{"raft-log-mib", "write-buffer-mib", "exit-with-stdin"} {
		flags.Lookup(name).Hidden = true
	}
	cobra.CheckErr(cmd.MarkFlagRequired("data"))
	return cmd
}

func (o *serveOptions) doors() []door { return []door{&o.cql, &o.grpc} }

// nodeConfig completes the node's configuration from the flags.
func (o *serveOptions) nodeConfig() (node.Config, error) {
	config := o.node
	if o.listen == "" {
		o.listen = defaultListen(o.listenAll)
	}
	address, err := resolveListen(o.listen)
	config.CQLAddress = netip.AddrPortFrom(address, o.cql.port)
	config.GRPCAddress = netip.AddrPortFrom(address, o.grpc.port)
	config.PeerAddress = netip.AddrPortFrom(address, o.peerPort)
	config.Name = option.WithPort(cmp.Or(config.Name, o.listen), o.peerPort)
	for _, name := range o.join {
		config.Join = append(config.Join, option.WithPort(name, o.peerPort))
	}
	config.LogBytes, config.BufferBytes = int64(o.logMiB)<<20, int(o.bufferMiB)<<20
	config.Faults = injectedFaults()
	if err == nil {
		err = o.advertise.apply(&config)
	}
	if err == nil {
		config.Logger, err = o.log.open(address)
	}
	return config, err
}

func (o *serveOptions) serve(ctx context.Context, out io.Writer) (err error) {
	if o.exitWithStdin {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
	}
	config, err := o.nodeConfig()
	if err != nil {
		return err
	}
	fitMemory(&config)
	bound := config.PeerAddress.Addr()
	if o.listenAll {
		bound = netip.IPv4Unspecified() // which Go takes for IPv6 too
	}
	secured, err := o.security.load(ctx, bound, config.Logger)
	if err != nil {
		return err
	}
	config.PeerTLS = secured.peers
	data, err := folder.Open(o.data)
	if err != nil {
		return err
	}
	defer data.Close()
	for _, door := range o.doors() {
		if err := checkFree(doorAddress(door, bound)); err != nil {
			return err
		}
	}
	web, stopHTTP, err := o.http.start(config, bound, o.listen, secured.clients)
	if err != nil {
		return err
	}
	defer stopHTTP()
	peerListener, err := listen("peer", netip.AddrPortFrom(bound, o.peerPort))
	if err != nil {
		return err
	}
	member, err := node.Start(ctx, config, data, peerListener)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, member.Close()) }()
	if err := secured.settleLogin(ctx, member, config.Logger); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	b := &backend{config: config, bound: bound, member: member, tls: secured.clients, web: web, slowQuery: o.log.slowQuery}
	return serveClients(ctx, o.doors(), b, out)
}
