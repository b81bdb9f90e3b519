// Package stress measures what clients see while a cluster suffers: a lost leader, a slow follower, a rolling restart,
// a surge, or thousands of connections. Each scenario starts three nodes of its own and prints a
// Markdown table.
package stress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"flotilla/api/pause"
	"flotilla/cmd/flotilla/inject"
)

// Settings say where a scenario runs.
type Settings struct {
	Binary, DataParent string
	// Listen is the first of three consecutive addresses.
	Listen netip.Addr
	// Phase is how long each state of the cluster is measured.
	Phase time.Duration
	// MemoryBytes returns what a process holds.
	MemoryBytes func(pid int) int64
}

// Scenarios lists them by name.
var Scenarios = map[string]func(context.Context, *Cluster, io.Writer) error{
	"failover":    measureFailover,
	"follower":    measureSlowFollower,
	"rolling":     measureRollingRestart,
	"surge":       measureSurge,
	"connections": measureConnections,
}

// Cluster is three nodes on a temporary folder.
type Cluster struct {
	settings  Settings
	folder    string
	nodes     []*node
	elections atomic.Int64
	injects   atomic.Bool
}

type node struct {
	address string
	command *exec.Cmd
}

// Run runs the scenario of that name.
func Run(ctx context.Context, name string, settings Settings, out io.Writer) (err error) {
	c := &Cluster{settings: settings}
	if c.folder, err = os.MkdirTemp(settings.DataParent, "flotilla-stress-"); err != nil {
		return err
	}
	defer os.RemoveAll(c.folder)
	for address := settings.Listen; len(c.nodes) < 3; address = address.Next() {
		c.nodes = append(c.nodes, &node{address: address.String()})
	}
	for _, n := range c.nodes {
		defer n.kill()
		if err := c.start(n); err != nil {
			return err
		}
	}
	if err := c.awaitBalance(ctx); err != nil {
		return err
	}
	if err := createTables(c.nodes[0].address); err != nil {
		return err
	}
	return errors.Join(Scenarios[name](ctx, c, out), ctx.Err())
}

func addresses(nodes []*node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.address)
	}
	return all
}

func (c *Cluster) faultsFile(n *node) string { return filepath.Join(c.folder, n.address+".faults") }

func (c *Cluster) start(n *node) error {
	n.command = exec.Command(c.settings.Binary, "serve", "--data", filepath.Join(c.folder, n.address), "--listen", n.address,
		"--join", strings.Join(addresses(c.nodes), ","), "--log-level", "debug", "--exit-with-stdin")
	n.command.Env = append(os.Environ(), inject.Variable+"="+c.faultsFile(n))
	_, inputErr := n.command.StdinPipe()
	log, logErr := n.command.StderrPipe()
	if err := errors.Join(inputErr, logErr, inject.Settings{}.Write(c.faultsFile(n)), n.command.Start()); err != nil {
		return fmt.Errorf("starting Flotilla, which make build builds: %w", err)
	}
	go func() {
		for lines := bufio.NewScanner(log); lines.Scan(); {
			switch line := lines.Text(); {
			case strings.Contains(line, "msg=leading"):
				c.elections.Add(1)
			case line == inject.FirstWords:
				c.injects.Store(true)
			case !strings.Contains(line, " level=") || strings.Contains(line, " level=ERROR"):
				fmt.Fprintln(os.Stderr, line)
			}
		}
	}()
	return nil
}

func (n *node) signal(signal syscall.Signal) error { return n.command.Process.Signal(signal) }

func (n *node) kill() {
	if n.command.Process != nil && n.signal(syscall.SIGKILL) == nil {
		_ = n.command.Wait() // it was killed
	}
}

// impair applies link to all traffic between the victim and the others, and syncDelay to the victim's log.
func (c *Cluster) impair(victim *node, link inject.Link, syncDelay time.Duration) (err error) {
	if !c.injects.Load() {
		return errors.New("this mode needs a -binary that was built with -tags faults, as make stress does")
	}
	for _, n := range c.nodes {
		links, settings := map[string]inject.Link{}, inject.Settings{}
		for _, other := range c.nodes {
			if n == victim || other == victim {
				links[other.address] = link
			}
		}
		if settings.To, settings.From = links, links; n == victim {
			settings.SyncDelay = syncDelay
		}
		err = errors.Join(err, settings.Write(c.faultsFile(n)))
	}
	return err
}

var leadsItsShare = regexp.MustCompile(`(?m)^UN .* 4$`)

// awaitBalance returns once each node sees every node lead its own ranges.
func (c *Cluster) awaitBalance(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, n := range c.nodes {
		for {
			status, _ := exec.CommandContext(ctx, c.settings.Binary, "status", "--host", n.address).CombinedOutput()
			if len(leadsItsShare.FindAll(status, -1)) == len(c.nodes) {
				break
			}
			if !pause.For(ctx, 100*time.Millisecond) {
				return fmt.Errorf("the nodes do not each lead their share: %w", ctx.Err())
			}
		}
	}
	return nil
}
