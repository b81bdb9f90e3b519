package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// A verb may move or rewrite a whole node's data, so it gets longer than other steps.
const verbPatience = 4 * Patience

// Command returns an admin verb for the node, which is killed when ctx ends.
func (n *Node) Command(ctx context.Context, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, n.Binary, slices.Concat(arguments, []string{"--host", n.Address})...)
	cmd.Env = append(os.Environ(), n.Env...)
	return cmd
}

// run fails the test if the verb hangs, even where the caller expects an error.
func (n *Node) run(stdout, stderr io.Writer, arguments ...string) error {
	ctx, cancel := context.WithTimeout(n.t.Context(), verbPatience)
	defer cancel()
	cmd := n.Command(ctx, arguments...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	err := cmd.Run()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		n.t.Errorf("flotilla %v on node %s has not ended after %v", arguments, n.Address, verbPatience)
	}
	return err
}

// Run runs an admin verb against the node, and returns what it printed.
func (n *Node) Run(arguments ...string) (string, error) {
	var output strings.Builder
	err := n.run(&output, &output, arguments...)
	return output.String(), err
}

// Prints runs a verb that must succeed, and print something that matches a regular expression, in which ^ and $
// match at each line. It returns the output.
func (n *Node) Prints(pattern string, arguments ...string) string {
	n.t.Helper()
	output, err := n.match(pattern, arguments)
	Check(n.t, err)
	return output
}

// AwaitPrints repeats a verb until it does what Prints wants.
func (n *Node) AwaitPrints(pattern string, arguments ...string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		_, err := n.match(pattern, arguments)
		return err
	})
}

func (n *Node) match(pattern string, arguments []string) (string, error) {
	output, err := n.Run(arguments...)
	if err != nil {
		return output, fmt.Errorf("flotilla %v: %w:\n%s", arguments, err, output)
	}
	if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
		return output, fmt.Errorf("flotilla %v: want %s in:\n%s", arguments, pattern, output)
	}
	return output, nil
}

// Refuses is Prints for a verb that must fail.
func (n *Node) Refuses(pattern string, arguments ...string) {
	n.t.Helper()
	if output, err := n.Run(arguments...); err == nil || !regexp.MustCompile("(?m)"+pattern).MatchString(output) {
		n.t.Fatalf("flotilla %v: %v: want a failure with %s, not:\n%s", arguments, err, pattern, output)
	}
}

// JSON runs a verb that must succeed with --json, and decodes its standard output into answer.
func (n *Node) JSON(answer any, arguments ...string) {
	n.t.Helper()
	var output, log bytes.Buffer
	err := n.run(&output, &log, append(arguments, "--json")...)
	if message, ok := answer.(proto.Message); err == nil && ok {
		err = protojson.Unmarshal(output.Bytes(), message)
	} else if err == nil {
		err = json.Unmarshal(output.Bytes(), answer)
	}
	if err != nil {
		n.t.Fatalf("flotilla %v --json: %v\n%s%s", arguments, err, &output, &log)
	}
}
