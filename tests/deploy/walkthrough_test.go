package deploy

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"flotilla/tests/harness"
)

func TestWalkthroughs(t *testing.T) {
	startDev(t, harness.Binary(t, "")).followWalkthroughs(t)
}

// terminal is a user's shell, outside the checkout, beside `flotilla dev`.
type terminal struct {
	subnet, folder string
	environment    []string
}

func startDev(t *testing.T, binary string) terminal {
	term := terminal{subnet: harness.Subnet(t), folder: t.TempDir()}
	first := term.subnet + ".1"
	term.environment = append(os.Environ(), "HOME="+term.folder, "TZ=UTC", "PYTHONUTF8=1", "PYTHONUNBUFFERED=1", "CQLSH_HOST="+first, "FLOTILLA_HOST="+first,
		"PATH="+filepath.Dir(binary)+":"+filepath.Dir(harness.Cqlsh(t))+":"+os.Getenv("PATH"))
	dev := exec.Command(binary, "dev", "--data", "data", "--listen", first)
	dev.Dir, dev.Stderr = term.folder, t.Output()
	output, err := dev.StdoutPipe()
	check(t, err)
	check(t, dev.Start())
	stop := func() { _ = dev.Process.Signal(syscall.SIGTERM) }
	t.Cleanup(func() {
		stop()
		check(t, dev.Wait())
	})
	defer time.AfterFunc(harness.Patience, stop).Stop()
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("flotilla dev printed %q: %v", line, err)
	}
	return term
}

// run returns all that a script prints, as it would with the nodes on their usual addresses.
func (term terminal) run(t *testing.T, script, input string) (string, error) {
	const usual = "127.0.0."
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", strings.ReplaceAll(script, usual, term.subnet+"."))
	shell.Dir, shell.Env, shell.Stdin = term.folder, term.environment, strings.NewReader(input)
	output, err := shell.CombinedOutput()
	return strings.ReplaceAll(string(output), term.subnet+".", usual), err
}

func (term terminal) followWalkthroughs(t *testing.T) {
	for _, name := range []string{"shop", "market-data", "tour"} { // the tour stops a node
		t.Run(name, func(t *testing.T) {
			page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "walkthroughs", name+".md"))
			check(t, err)
			steps := parseSteps(string(page))
			if len(steps) == 0 {
				t.Fatal("the page has no steps")
			}
			for _, step := range steps {
				term.follow(t, step)
			}
		})
	}
}

// step is a page's consecutive sql or sh blocks, and the text blocks among them, which show what they print.
type step struct{ language, input, output string }

var codeBlock = regexp.MustCompile("(?ms)^```(sql|sh|text)\n(.*?)^```$")

func parseSteps(page string) (steps []*step) {
	var last *step
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; {
		case language == "text":
			last.output += text
		case last != nil && last.language == language:
			last.input += text
		default:
			last = &step{language: language, input: text}
			steps = append(steps, last)
		}
	}
	return steps
}

func (term terminal) follow(t *testing.T, s *step) {
	script, input := s.input, ""
	if s.language == "sql" {
		script, input = "cqlsh --no-color --connect-timeout 60 --request-timeout 60 || true", s.input // a page may show an error
	}
	printed, err := term.run(t, script, input)
	// An ellipsis stands for what differs from run to run, within a line.
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(s.output)), "…", ".*") + "$"
	if err != nil || !regexp.MustCompile(pattern).MatchString(squeeze(printed)) {
		t.Fatalf("%s\nprinted (%v)\n%s\nbut the page shows\n%s", s.input, err, printed, s.output)
	}
}

// What cqlsh prints only when it is not at a terminal, and its warning about versions.
var cqlshNoise = regexp.MustCompile(`(?m)^<stdin>:\d+:|^WARNING: cqlsh was built.*`)

func squeeze(text string) string {
	var squeezed strings.Builder
	for line := range strings.Lines(cqlshNoise.ReplaceAllString(text, "")) {
		if words := strings.Fields(line); len(words) > 0 {
			squeezed.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return squeezed.String()
}
