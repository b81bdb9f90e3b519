package harness

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Prints runs a verb that must succeed, and print something that matches a regular expression, in which ^ and $
// match at each line. It returns the output.
func (n *Node) Prints(pattern string, arguments ...string) string {
	n.t.Helper()
	output, err := n.Run(arguments...)
	if err != nil || !regexp.MustCompile("(?m)"+pattern).MatchString(output) {
		n.t.Fatalf("flotilla %v: %v: want %s in:\n%s", arguments, err, pattern, output)
	}
	return output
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
	cmd := exec.Command(n.Binary, append(arguments, "--json", "--host", n.Address)...)
	var log bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), n.Env...), &log
	output, err := cmd.Output()
	if message, ok := answer.(proto.Message); err == nil && ok {
		err = protojson.Unmarshal(output, message)
	} else if err == nil {
		err = json.Unmarshal(output, answer)
	}
	if err != nil {
		n.t.Fatalf("flotilla %v --json: %v\n%s%s", arguments, err, output, &log)
	}
}
