package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"flotilla/cmd/flotilla/option"
)

const (
	devNodes = 3
	// Where nodes must share an address, each one's ports are this far above those of the one before.
	devPortStep = 10
	// A node that takes longer to stop is killed, which loses nothing.
	devStopTimeout = 10 * time.Second
)

func newDev() *cobra.Command {
	var data, first string
	cmd := &cobra.Command{
		Use:   "dev --data DIR",
		Short: "Run a three-node cluster on this machine",
		Long: "Run three nodes, each a process of its own, on consecutive loopback addresses, and print \"ready\"\n" +
			"once they serve. SIGINT or SIGTERM stops them all.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := resolveListen(first)
			if err != nil {
				return err
			}
			if !address.IsLoopback() {
				return fmt.Errorf("dev runs on loopback addresses, and %s is not one: use serve for each node", address)
			}
			return runDev(cmd.Context(), devArguments(data, address, canBind(address.Next())), cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&data, "data", "", "the folder for the three nodes' data folders")
	cmd.Flags().StringVar(&first, "listen", "127.0.0.1", "the first node's address")
	cobra.CheckErr(cmd.MarkFlagRequired("data"))
	return cmd
}

// canBind is false on macOS for every loopback address but the first.
func canBind(address netip.Addr) bool {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(address, 0).String())
	return err == nil && listener.Close() == nil
}

// devArguments returns each node's command line.
func devArguments(data string, address netip.Addr, byAddress bool) [][]string {
	var nodes [][]string
	var join []string
	for i, shift := 0, 0; i < devNodes; i++ {
		arguments := []string{"serve", "--data", filepath.Join(data, fmt.Sprint("node", i+1)), "--listen", address.String()}
		join = append(join, option.WithPort(address.String(), uint16(option.PeerPort+shift)))
		if byAddress {
			address = address.Next()
		} else {
			arguments = append(arguments, "--cql-port", fmt.Sprint(option.CQLPort+shift),
				"--grpc-port", fmt.Sprint(option.GRPCPort+shift), "--http-port", fmt.Sprint(option.HTTPPort+shift),
				"--peer-port", fmt.Sprint(option.PeerPort+shift))
			shift += devPortStep
		}
		nodes = append(nodes, arguments)
	}
	for i := range nodes {
		nodes[i] = append(nodes[i], "--join", strings.Join(join, ","))
	}
	return nodes
}

func runDev(ctx context.Context, nodes [][]string, out io.Writer) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ready, ended := make(chan struct{}, len(nodes)), make(chan error, len(nodes))
	var serving atomic.Bool
	for i, arguments := range nodes {
		running.Go(func() {
			err := runDevNode(ctx, arguments, ready)
			if serving.Load() && ctx.Err() == nil {
				fmt.Fprintf(os.Stderr, "node %d stopped (%v). To bring it back:\n  %s %s\n",
					i+1, err, os.Args[0], strings.Join(arguments, " "))
			}
			ended <- err
		})
	}
	for waiting, left := len(nodes), len(nodes); left > 0; {
		select {
		case <-ready:
			if waiting--; waiting == 0 {
				serving.Store(true)
				fmt.Fprintln(out, readyLine)
			}
		case err := <-ended:
			if left--; waiting > 0 && ctx.Err() == nil {
				return err
			}
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return errors.New("every node has stopped")
}

// runDevNode runs one node, and returns why it ended.
func runDevNode(ctx context.Context, arguments []string, ready chan<- struct{}) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, append(arguments[:len(arguments):len(arguments)], "--exit-with-stdin")...)
	cmd.Env = append([]string{"FLOTILLA_LOG_LEVEL=warn"}, os.Environ()...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C reaches the nodes once, through us
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = devStopTimeout
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	var cause error
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if message, failed := strings.CutPrefix(lines.Text(), errorPrefix); failed {
			cause = errors.New(message)
		} else if lines.Text() == readyLine {
			ready <- struct{}{}
		} else if ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, lines.Text())
		}
	}
	return cmp.Or(cause, cmd.Wait(), errors.New("it was told to stop"))
}
