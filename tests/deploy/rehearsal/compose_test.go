//go:build deploy

package rehearsal

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/tests/deploy/sandbox"
	"flotilla/tests/harness"
)

// composeService is a service as Compose itself resolves it.
type composeService struct {
	Image       string
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	MemoryBytes int64 `json:"mem_limit,string"`
	Volumes     []struct{ Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
		Target    int
	}
}

func composeUp(t *testing.T) {
	var file struct{ Services map[string]composeService }
	check(t, json.Unmarshal([]byte(run(t, "docker-compose", "--file", "deploy/compose/compose.yaml", "config", "--format", "json")), &file))
	containers := map[string]*sandbox.Container{}
	for name, service := range file.Services {
		c := &sandbox.Container{Image: image(t, service.Image), Host: newHost(t), Hostnames: []string{"id-" + name}, Cmd: service.Command, MemoryBytes: service.MemoryBytes}
		for variable, value := range service.Environment {
			c.Env = append(c.Env, variable+"="+value)
		}
		for _, volume := range service.Volumes {
			c.Mounts = append(c.Mounts, newVolume(t, c.Image, volume.Target))
		}
		for _, port := range service.Ports {
			publish(t, port.HostIP+":"+port.Published, fmt.Sprint(c.Host.IP, ":", port.Target))
		}
		containers[name] = c
	}
	sandbox.ServeDNS(t, func(name string) string {
		if c := containers[name]; c != nil {
			return c.Host.IP
		}
		return ""
	})
	for _, c := range containers {
		start(t, c)
	}
	for name, c := range containers {
		awaitReady(t, c)
		output(t, c.Command(file.Services[name].Healthcheck.Test[1:]...))
	}
}

const pythonDriver = `
from cassandra.cluster import Cluster
session = Cluster(["localhost"]).connect(wait_for_all_pools=True)
results = [session.execute("SELECT host_id FROM system.local") for _ in range(30)]
print(len({result.one().host_id for result in results}), *sorted({str(result.response_future.coordinator_host) for result in results}))
`

func TestCompose(t *testing.T) {
	for name, others := range map[string][2]string{"as shipped": {}, "by address": {"127.0.0.2:9042", "127.0.0.3:9042"}} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("CQL2", others[0])
			t.Setenv("CQL3", others[1])
			composeUp(t)
			usedByGo := 3
			if others[0] == "" {
				others = [2]string{"127.0.0.1:9052", "127.0.0.1:9062"}
				usedByGo = 1 // it tells nodes apart by address alone
			}
			// The containers' own addresses work from here too, so it matters which ones were used.
			want := "3 127.0.0.1:9042 " + others[0] + " " + others[1]
			if got := strings.TrimSpace(run(t, "python", "-c", pythonDriver)); got != want {
				t.Errorf("the Python driver reached %s, want %s", got, want)
			}

			session, err := gocql.NewCluster("localhost").CreateSession()
			check(t, err)
			defer harness.Close(session)
			reached := map[gocql.UUID]string{}
			harness.Eventually(t, func() error {
				var id gocql.UUID
				rows := session.Query(`SELECT host_id FROM system.local`).Iter()
				rows.Scan(&id)
				check(t, rows.Close())
				if reached[id] = rows.Host().ConnectAddressAndPort(); !strings.Contains(want, reached[id]) || len(reached) < usedByGo {
					return fmt.Errorf("the Go driver reached %v, want %s", reached, want)
				}
				return nil
			})
		})
	}
}
