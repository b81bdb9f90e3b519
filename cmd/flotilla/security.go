package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"flotilla/cmd/flotilla/option"
	"flotilla/cql/cqlerr"
	"flotilla/frontend/access"
	"flotilla/frontend/certs"
	"flotilla/node"
)

const adminPasswordVariable = "FLOTILLA_ADMIN_PASSWORD"

// securityOptions are the flags of serve that keep strangers out.
type securityOptions struct {
	folder                       string
	server, peer                 certs.Pair
	peerAuthority, peerName      string
	adminUser, adminPasswordFile string
	insecure                     bool
}

func (o *securityOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.adminUser, "admin-user", option.DefaultUser, "the first administrator's name")
	flags.StringVar(&o.adminPasswordFile, "admin-password-file", "",
		"a file with the first administrator's password, which makes login required for good (or set "+adminPasswordVariable+")")
	flags.StringVar(&o.folder, "certs", "", "a folder made by \"flotilla certs\", which stands for the five flags that name PEM files")
	flags.StringVar(&o.server.Cert, "tls-cert", "", "the PEM certificate for clients, who must then use TLS")
	flags.StringVar(&o.server.Key, "tls-key", "", "the PEM key of --tls-cert")
	flags.StringVar(&o.peer.Cert, "peer-cert", "", "the PEM certificate for other nodes, which must then show theirs")
	flags.StringVar(&o.peer.Key, "peer-key", "", "the PEM key of --peer-cert")
	flags.StringVar(&o.peerAuthority, "peer-ca", "", "the PEM certificates of the authorities that sign nodes' certificates")
	flags.StringVar(&o.peerName, "peer-name", certs.DefaultPeerName, "the DNS name that marks a certificate as a node's")
	flags.BoolVar(&o.insecure, "insecure", false, "serve beyond loopback without peer certificates or a password")
}

// security is what the options come to. Each part may be missing.
type security struct {
	clients, peers           *tls.Config
	adminUser, adminPassword string
}

// load reads the files, and follows them until ctx ends. It refuses to expose an open node at address.
func (o securityOptions) load(ctx context.Context, address netip.Addr, logger *slog.Logger) (s security, err error) {
	if folder := certs.Folder(o.folder); folder != "" {
		o.server, o.peer = cmp.Or(o.server, folder.Server()), cmp.Or(o.peer, folder.Peer())
		o.peerAuthority = cmp.Or(o.peerAuthority, folder.Authority().Cert)
	}
	s.adminUser = o.adminUser
	if s.adminPassword, err = option.ReadPassword(o.adminPasswordFile, adminPasswordVariable); err != nil {
		return s, err
	}
	if err := access.CheckPassword(s.adminPassword); err != nil && s.adminPassword != "" {
		return s, fmt.Errorf("the first administrator's password: %w", err)
	}
	var source *certs.Source
	if o.server != (certs.Pair{}) {
		if o.server.Cert == "" || o.server.Key == "" {
			return s, errors.New("--tls-cert and --tls-key go together, and may name the same file")
		}
		if s.clients, source, err = certs.ForClients(o.server); err != nil {
			return s, err
		}
		go source.Follow(ctx, logger)
	}
	if o.peer != (certs.Pair{}) || o.peerAuthority != "" {
		if o.peer.Cert == "" || o.peer.Key == "" || o.peerAuthority == "" {
			return s, errors.New("--peer-cert, --peer-key and --peer-ca go together")
		}
		if s.peers, source, err = certs.ForPeers(o.peer, o.peerAuthority, o.peerName); err != nil {
			return s, err
		}
		go source.Follow(ctx, logger)
	}
	return s, s.checkExposure(address, o.insecure, logger)
}

func (s security) checkExposure(address netip.Addr, insecure bool, logger *slog.Logger) error {
	var lacks []string
	if s.peers == nil {
		lacks = append(lacks, "peer certificates")
	}
	if s.adminPassword == "" {
		lacks = append(lacks, "a first administrator's password")
	}
	switch lacking := strings.Join(lacks, " and "); {
	case address.IsLoopback():
	case lacking != "" && !insecure:
		return fmt.Errorf(`other machines can reach %s, and this node lacks %s.
Either secure it, with the same certificates on every node:
  flotilla certs --out certs --hosts THIS-NODE,OTHER-NODES
  flotilla serve ... --certs certs --admin-password-file FILE   (or set %[3]s)
or let anyone who can reach it read and change all data:
  flotilla serve ... --insecure`, address, lacking, adminPasswordVariable)
	case lacking != "":
		logger.Warn("--insecure: anyone who can reach this node may be able to read and change all data", "lacks", lacking)
	case s.clients == nil:
		logger.Warn("clients send their passwords unencrypted: give --tls-cert and --tls-key")
	}
	return nil
}

// settleLogin returns once the node knows whether clients must log in. Until then no door may open.
func (s security) settleLogin(ctx context.Context, member *node.Node, logger *slog.Logger) error {
	for warned := time.Now(); ; time.Sleep(readyPoll) {
		if s.adminPassword != "" {
			err := access.CreateFirstAdministrator(ctx, member, s.adminUser, s.adminPassword)
			if err != nil && cqlerr.From(err).Code == cqlerr.Invalid {
				return fmt.Errorf("--admin-user: %w", err)
			}
		}
		if member.Schema().HasRoles() || s.adminPassword == "" && member.KnowsSchema() || ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(warned) > catchUpPatience {
			warned = time.Now()
			logger.Info("waiting for a majority of the nodes, to learn who may log in")
		}
	}
}
