//go:build drivers

package console

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"flotilla/tests/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the console")

type params = map[string]any

// browser is one tab of headless Chromium. It speaks the DevTools protocol over a pipe: JSON, ended by zeros.
type browser struct {
	t       *testing.T
	in, out *os.File
	replies *bufio.Reader
	session string
	lastID  int
	// faults holds the page's uncaught exceptions and breaches of its content policy.
	faults []string
}

// startBrowser starts a browser that reaches only loopback addresses, and in which *.test resolves to testHost.
func startBrowser(t *testing.T, testHost string) *browser {
	profile, err := os.MkdirTemp("", "chromium")
	check(t, err)
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--hide-scrollbars",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
		"--host-resolver-rules=MAP *.test "+testHost+", MAP * ~NOTFOUND, EXCLUDE 127.*")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it refuses to start otherwise
	}
	commands, out, err := os.Pipe()
	check(t, err)
	in, replies, err := os.Pipe()
	check(t, err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{commands, replies}, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	commands.Close()
	replies.Close()
	b := &browser{t: t, in: in, out: out, replies: bufio.NewReader(in)}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		in.Close()
		out.Close()
		os.RemoveAll(profile)
	})
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Runtime.enable", nil, nil)
	b.call("Log.enable", nil, nil)
	b.resize(1280, 780)
	return b
}

var check = harness.Check

func (b *browser) call(method string, arguments params, result any) {
	b.t.Helper()
	check(b.t, b.try(method, arguments, result))
}

func (b *browser) try(method string, arguments params, result any) error {
	b.t.Helper()
	b.lastID++
	command, _ := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.lastID, method, arguments, b.session})
	_, err := b.out.Write(append(command, 0))
	check(b.t, err)
	check(b.t, b.in.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		text, err := b.replies.ReadBytes(0)
		check(b.t, err)
		var reply struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		switch {
		case reply.Method == "Runtime.exceptionThrown",
			reply.Method == "Log.entryAdded" && strings.Contains(string(reply.Params), `"source":"security"`):
			b.faults = append(b.faults, string(reply.Params))
		case reply.ID != b.lastID:
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
}

// evaluate returns what an expression, or its promise, comes to, as text.
func (b *browser) evaluate(expression string) (string, error) {
	b.t.Helper()
	var answer struct {
		Result struct {
			Value       any
			Description string
		}
		ExceptionDetails any
	}
	err := b.try("Runtime.evaluate", params{"expression": expression, "awaitPromise": true, "returnByValue": true}, &answer)
	if answer.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", expression, answer.Result.Description)
	}
	return fmt.Sprint(answer.Result.Value), err
}

// await waits until an expression's value contains want.
func (b *browser) await(expression, want string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		got, err := b.evaluate(expression)
		if err == nil && !strings.Contains(got, want) {
			return fmt.Errorf("%s is %q, want %q in it", expression, got, want)
		}
		return err
	})
}

// see waits until the visible elements that a selector matches show a text, and returns all that they show.
func (b *browser) see(selector, want string) string {
	b.t.Helper()
	shown := fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent).join('\\n')", selector)
	b.await(shown, want)
	text, err := b.evaluate(shown)
	check(b.t, err)
	return text
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.call("Page.navigate", params{"url": url}, nil)
	b.await("location.href + ' ' + document.readyState", url+" complete")
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => e.checkVisibility() && !e.disabled && (e.click(), true))(document.querySelector(%q))", selector), "true")
}

// fill types a text over that of a field.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => (e.focus(), e.select(), e === document.activeElement))(document.querySelector(%q))", selector), "true")
	b.call("Input.insertText", params{"text": text}, nil)
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// inspect checks that the page fits a wide and a narrow window, and that it has had no fault.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int
	}{{"narrow", "light", 380, 1500}, {"dark", "dark", 1280, 780}, {"light", "light", 1280, 780}} {
		b.resize(look.width, look.height)
		b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": look.scheme}}}, nil)
		b.await("document.documentElement.scrollWidth <= innerWidth", "true")
		if *screenshots != "" {
			var picture struct{ Data []byte }
			b.call("Page.captureScreenshot", nil, &picture)
			check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), picture.Data, 0o600))
		}
	}
	if len(b.faults) > 0 {
		b.t.Fatalf("the page has faults: %s", b.faults)
	}
}
