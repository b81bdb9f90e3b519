//go:build deploy

package rehearsal

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"flotilla/tests/deploy/sandbox"
)

// settings returns the values of the lines that match, in a file under deploy/systemd.
func settings(t *testing.T, file, pattern string) (values []string) {
	text, err := os.ReadFile(filepath.Join("deploy/systemd", file))
	check(t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`$`).FindAllStringSubmatch(string(text), -1) {
		values = append(values, match[1])
	}
	return values
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	// It looks for the binary, so the image's is put in its place, for this command alone.
	complaints := run(t, "unshare", "--mount", "sh", "-ec",
		`analyze=$(which systemd-analyze); mount --bind "$0/usr/local/bin" /usr/local/bin; $analyze verify deploy/systemd/flotilla.service 2>&1`,
		image(t, smallImage).Root)
	if complaints != "" {
		t.Error(complaints)
	}
}

// The unit's command and environment, on three hosts, with the files that docs/deploy.md puts in /etc/flotilla.
func TestThreeMachines(t *testing.T) {
	small, config := image(t, smallImage), filepath.Join(t.TempDir(), "flotilla")
	addresses := map[string]string{}
	var machines []*sandbox.Container
	for i := range 3 {
		name, host := fmt.Sprint("db", i+1), newHost(t)
		addresses[name] = host.IP
		machines = append(machines, &sandbox.Container{
			Image: small, Host: host, Hostnames: []string{name}, ReadOnly: true,
			Entrypoint: strings.Fields(settings(t, "flotilla.service", `ExecStart=(.*)`)[0]),
			Env:        append(settings(t, "flotilla.env", `(\w+=.*)`), "FLOTILLA_LISTEN="+name),
			Mounts:     []sandbox.Mount{newVolume(t, small, dataFolder), {Source: config, Target: "/etc/flotilla", ReadOnly: true}},
		})
	}
	sandbox.ServeDNS(t, func(name string) string { return addresses[name] })
	run(t, "sh", "-ec", `"$0/usr/local/bin/flotilla" certs --out "$1/certs" --hosts db1,db2,db3
		rm "$1/certs/ca-key.pem"; echo a password > "$1/password"; chown -R "$2" "$1"`, small.Root, config, small.User)
	for _, machine := range machines {
		start(t, machine)
	}
	for _, machine := range machines {
		awaitReady(t, machine)
	}
	mustHold(t, output(t, machines[0].Command("flotilla", "status", "-h", "db2", "--tls-ca", "/etc/flotilla/certs/ca.pem", "--password-file", "/etc/flotilla/password")),
		"UN  "+addresses["db1"], "UN  "+addresses["db2"], "UN  "+addresses["db3"])
}
