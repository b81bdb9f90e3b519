package option

import (
	"crypto/tls"

	"github.com/spf13/pflag"

	"flotilla/api/client"
	"flotilla/frontend/certs"
)

// DefaultUser is the first administrator's name, as in Cassandra.
const DefaultUser = "cassandra"

// Login is the flags with which a command proves itself to a server, and checks the server.
type Login struct {
	user, passwordFile, authority string
	tls                           bool
}

// AddFlags declares the flags.
func (l *Login) AddFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&l.user, "user", "u", DefaultUser, "the role to log in with")
	flags.StringVar(&l.passwordFile, "password-file", "", "a file with its password (or set "+PasswordVariable+")")
	flags.BoolVar(&l.tls, "tls", false, "use TLS, and trust this machine's authorities")
	flags.StringVar(&l.authority, "tls-ca", "", "use TLS, and trust the authorities in this PEM file")
}

// Load reads the files that the flags name. With no password, the result names no user.
func (l *Login) Load() (login client.Options, err error) {
	if l.tls || l.authority != "" {
		login.TLS = new(tls.Config)
	}
	if l.authority != "" {
		if login.TLS.RootCAs, err = certs.ReadAuthorities(l.authority); err != nil {
			return login, err
		}
	}
	if login.Password, err = ReadPassword(l.passwordFile, PasswordVariable); login.Password != "" {
		login.User = l.user
	}
	return login, err
}
