package option

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Hosts is a flag that lists machines, each as host or host:port. Commas, spaces or line breaks part them, so that
// the contents of a file may be given. The flag may be repeated.
type Hosts struct {
	list *[]string
	// given is false while the list holds its default.
	given bool
}

// NewHosts returns a flag that fills list, whose present contents are the default.
func NewHosts(list *[]string) *Hosts { return &Hosts{list: list} }

// Type implements pflag.Value.
func (*Hosts) Type() string { return "hosts" }

func (h *Hosts) String() string { return strings.Join(*h.list, ",") }

// Set implements pflag.Value.
func (h *Hosts) Set(text string) error {
	if !h.given {
		*h.list, h.given = nil, true
	}
	entries := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	// It may be a variable that was not set, and with no --join a node would found a cluster of its own.
	if len(entries) == 0 {
		return errors.New("the list is empty: name a host, or leave the flag out")
	}
	for _, entry := range entries {
		if !isHost(entry) {
			return fmt.Errorf("%+q is not a host name or an address, with or without :port", entry)
		}
		*h.list = append(*h.list, entry)
	}
	return nil
}

// A certificate's name may begin with a wildcard.
var hostName = regexp.MustCompile(`^(\*\.)?[\w.-]+$`)

func isHost(entry string) bool {
	host, port, err := net.SplitHostPort(WithPort(entry, CQLPort))
	_, portErr := strconv.ParseUint(port, 10, 16)
	_, addressErr := netip.ParseAddr(host)
	return err == nil && portErr == nil && (addressErr == nil || hostName.MatchString(host))
}
