package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/netip"
	"path/filepath"

	"flotilla/api/client"
	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/certs"
)

// secure returns the environment that makes a new cluster require what the flags ask for, and the way in.
func secure(s settings, folder string) (environment []string, login client.Options, err error) {
	if s.login {
		login.User, login.Password = option.DefaultUser, rand.Text()
		environment = append(environment, "FLOTILLA_ADMIN_PASSWORD="+login.Password, option.PasswordVariable+"="+login.Password)
	}
	if !s.tls {
		return environment, login, nil
	}
	hosts, err := addressesFrom(s.listen, s.shape.nodes)
	if err != nil {
		return nil, login, err
	}
	issued := certs.Folder(filepath.Join(folder, "certs"))
	if err := issued.Issue(hosts); err != nil {
		return nil, login, err
	}
	login.TLS = new(tls.Config)
	login.TLS.RootCAs, err = certs.ReadAuthorities(issued.Authority().Cert)
	return append(environment, "FLOTILLA_CERTS="+string(issued), "FLOTILLA_TLS_CA="+issued.Authority().Cert), login, err
}

// startOpen starts a cluster with no login and no TLS, on the addresses after those of the secured one.
func startOpen(ctx context.Context, s settings) (*devCluster, error) {
	addresses, err := addressesFrom(s.listen, s.shape.nodes+1)
	if err != nil {
		return nil, err
	}
	s.listen, s.login, s.tls = addresses[s.shape.nodes], false, false
	return startDev(ctx, s)
}

func addressesFrom(first string, count int) (addresses []string, err error) {
	address, err := netip.ParseAddr(first)
	if err != nil {
		return nil, fmt.Errorf("-listen: %w", err)
	}
	for ; len(addresses) < count; address = address.Next() {
		addresses = append(addresses, address.String())
	}
	return addresses, nil
}

// flotillaName is what the report calls the cluster that the flags describe.
func (s settings) flotillaName() string {
	switch {
	case s.login && s.tls:
		return "Flotilla with login and TLS"
	case s.login:
		return "Flotilla with login"
	case s.tls:
		return "Flotilla with TLS"
	}
	return "Flotilla"
}
