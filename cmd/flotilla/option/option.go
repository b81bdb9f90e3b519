// Package option holds what the flags of several commands share: the default ports, lists of hosts, and logins.
package option

import (
	"net"
	"strconv"
	"strings"
)

// The default ports.
const (
	CQLPort  = 9042
	GRPCPort = 9043
	HTTPPort = 9044
	PeerPort = 9045
)

// WithPort adds port to an address that has none.
func WithPort(address string, port uint16) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(int(port)))
}
