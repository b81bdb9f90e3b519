package deploy

import (
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

var check = harness.Check

func TestClientsAreToldTheAdvertisedAddresses(t *testing.T) {
	c := harness.New(t, harness.Options{Nodes: 3})
	mapped := c.Nodes[2].Address + "0"
	c.Nodes[1].Flags = append(c.Nodes[1].Flags, "--advertise", mapped+":19042", "--advertise-grpc", mapped+":19043")
	c.Nodes[2].Flags = append(c.Nodes[2].Flags, "--advertise", mapped)
	c.StartAll()
	session := harness.Connect(t, c.Nodes[0].Address)
	for peer, want := range map[string]string{c.Nodes[1].Address: mapped + ":19042", c.Nodes[2].Address: mapped + ":9042"} {
		var host string
		var port uint16
		check(t, session.Query(`SELECT native_address, native_port FROM system.peers_v2 WHERE peer = ?`, peer).Scan(&host, &port))
		if got := netip.AddrPortFrom(netip.MustParseAddr(host), port).String(); got != want {
			t.Errorf("%s is advertised at %s, want %s", peer, got, want)
		}
	}
	conn := harness.Dial(t, c.Nodes[0].Address+":9043")
	harness.Eventually(t, func() error {
		ring, err := pb.NewPartitionServiceClient(conn).Ring(t.Context(), &pb.RingRequest{})
		check(t, err)
		if !slices.Contains(ring.Addresses, mapped+":19043") || !slices.Contains(ring.Addresses, mapped+":9043") {
			return fmt.Errorf("gRPC clients are told %v", ring.Addresses)
		}
		return nil
	})
	c.Nodes[1].Prints(`are equal`, "verify") // a node still serves where it listens
}

func TestCommandLine(t *testing.T) {
	// This folder cannot be made, so a refusal that is missing binds no port and does not hang.
	serve := "serve --data /dev/null/data --listen " + harness.Subnet(t) + ".1 "
	for arguments, want := range map[string]string{
		"version":                              `^Flotilla \S+, go\S+, \w+/\w+\nReleaseVersion: 5\.0\.\d+\n$`,
		"completion bash":                      `complete .* flotilla\n`,
		"__complete ser":                       `^serve\t`,
		"__complete serve --adv":               `^--advertise\t`,
		serve + "--advertise 0.0.0.0":          `^flotilla: --advertise "0.0.0.0" names no place`,
		serve + "--advertise :9042":            `^flotilla: --advertise ":9042" names no place`,
		serve + "--advertise-grpc [::1]:99999": `^flotilla: --advertise-grpc takes host or host:port`,
		serve + "--listen-all":                 `^flotilla: other machines can reach 0.0.0.0, and this node lacks peer certificates`,
	} {
		output, _ := exec.CommandContext(t.Context(), harness.Binary(t, ""), strings.Fields(arguments)...).CombinedOutput()
		if !regexp.MustCompile(want).Match(output) {
			t.Errorf("%s printed %q, want %s", arguments, output, want)
		}
	}
}
