package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func (l location) side(name string) (*side, error) {
	nodes, err := parseProcesses(l.pids)
	return &side{name: name, addresses: strings.Split(l.addresses, ","), nodes: nodes}, err
}

// reachFlotilla returns the cluster that the flags name, or else starts one.
func reachFlotilla(ctx context.Context, s settings) (_ *side, stop func(), err error) {
	if s.flotilla.addresses != "" {
		flotilla, err := s.flotilla.side("Flotilla")
		return flotilla, func() {}, err
	}
	dev, err := startDev(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	return dev.side, dev.stop, nil
}

// devCluster is Flotilla's nodes on a temporary folder.
type devCluster struct {
	*side
	binary, folder string
	environment    []string
	commands       []*exec.Cmd
	// limits is empty, or has one for each node.
	limits []memoryLimit
}

func startDev(ctx context.Context, s settings) (_ *devCluster, err error) {
	d := &devCluster{side: &side{name: s.flotillaName()}, binary: s.binary, commands: make([]*exec.Cmd, s.shape.nodes)}
	d.nodes = make(processes, s.shape.nodes)
	if d.addresses, err = addressesFrom(s.listen, s.shape.nodes); err != nil {
		return nil, err
	}
	if d.folder, err = os.MkdirTemp(s.dataParent, "flotilla-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.stop()
		}
	}()
	if d.environment, d.login, err = secure(s, d.folder); err != nil {
		return nil, err
	}
	if err := s.shape.prepare(d); err != nil {
		return nil, err
	}
	var ready []func(context.Context) error
	for i := range d.addresses {
		ready = append(ready, d.launch(i))
	}
	for _, await := range ready {
		if err := await(ctx); err != nil {
			return nil, err
		}
	}
	return d, s.shape.split(ctx, d)
}

func (d *devCluster) dataFolder(i int) string {
	return filepath.Join(d.folder, fmt.Sprint("node", i+1))
}

// launch starts a node, and returns the function that waits until it is ready.
func (d *devCluster) launch(i int) (await func(context.Context) error) {
	line := []string{d.binary, "serve", "--data", d.dataFolder(i), "--listen", d.addresses[i],
		"--join", strings.Join(d.addresses, ","), "--log-level", "warn", "--exit-with-stdin"}
	if d.limits != nil {
		line = d.limits[i].wrap(line)
	}
	command := exec.Command(line[0], line[1:]...)
	command.Env, command.Stderr = append(os.Environ(), d.environment...), os.Stderr
	_, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, command.Start()); err != nil {
		return func(context.Context) error { return fmt.Errorf("starting Flotilla, which make build builds: %w", err) }
	}
	d.commands[i], d.nodes[i] = command, command.Process.Pid
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		defer context.AfterFunc(ctx, func() { _ = command.Process.Kill() })()
		if !bufio.NewScanner(output).Scan() {
			return fmt.Errorf("the node at %s did not get ready", d.addresses[i])
		}
		return nil
	}
}

// verb runs the command line against a node, and returns its standard output.
func (d *devCluster) verb(ctx context.Context, address string, arguments ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, d.binary, append(arguments, "--host", address)...)
	command.Env = append(os.Environ(), d.environment...)
	output, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("flotilla %s: %s", arguments[0], failure.Stderr)
	}
	return output, err
}

func (d *devCluster) kill(i int) {
	if command := d.commands[i]; command != nil {
		_, _ = command.Process.Kill(), command.Wait() // it may have ended already
	}
}

func (d *devCluster) stop() {
	d.close()
	for i := range d.commands {
		d.kill(i)
	}
	for _, limit := range d.limits {
		limit.remove()
	}
	_ = os.RemoveAll(d.folder)
}
