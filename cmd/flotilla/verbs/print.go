package verbs

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"flotilla/cmd/flotilla/option"
)

// printer writes a verb's answer to out, and what happens on the way to log.
type printer struct {
	out, log                 io.Writer
	json, withPorts, resolve bool
}

// print writes answer under --json, and otherwise what text writes, with its tab-separated cells aligned.
func (p *printer) print(answer any, text func(out io.Writer)) error {
	if p.json {
		return p.printJSON(answer)
	}
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', tabwriter.StripEscape)
	text(table)
	return table.Flush()
}

// tab passes through print as it is, for the layouts that indent with it.
const tab = "\xff\t\xff"

// say is print, for an answer that is one sentence.
func (p *printer) say(answer any, format string, args ...any) error {
	return p.print(answer, func(out io.Writer) { fmt.Fprintf(out, format+"\n", args...) })
}

func (p *printer) printJSON(answer any) error {
	if message, ok := answer.(proto.Message); ok {
		encoded, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
		if err != nil {
			return err
		}
		answer = json.RawMessage(encoded) // protojson varies its spacing on purpose
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(answer)
}

// name returns what to call the node that serves CQL at an address.
func (p *printer) name(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil {
		if p.resolve {
			if names, _ := net.LookupAddr(host); len(names) > 0 {
				host = strings.TrimSuffix(names[0], ".")
			}
		}
		if !p.withPorts && port == fmt.Sprint(option.CQLPort) {
			return host
		}
		return net.JoinHostPort(host, port)
	}
	return address
}

func addResolveFlag(flags *pflag.FlagSet) *bool {
	return flags.BoolP("resolve-ip", "r", false, "print host names instead of addresses")
}

// addSizeFlag returns the function that prints a size as the flag asks.
func addSizeFlag(flags *pflag.FlagSet) func(bytes int64) string {
	human := flags.BoolP("human-readable", "H", false, "print sizes in KiB, MiB, GiB or TiB instead of bytes")
	return func(bytes int64) string {
		if *human {
			return formatBytes(bytes)
		}
		return fmt.Sprint(bytes)
	}
}

func formatBytes(bytes int64) string {
	size, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.2f %s", size, units[0])
}

func counted[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func printLines(out io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(out, line)
	}
}
