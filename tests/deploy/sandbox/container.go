package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Container says how to run an image. Empty fields take the image's values.
type Container struct {
	Image *Image
	Host  *Host
	// Hostnames are the container's own names, and Search the domains under which it looks for others.
	Hostnames, Search    []string
	User                 string
	Entrypoint, Cmd, Env []string
	Mounts               []Mount
	ReadOnly             bool
	// MemoryBytes, unless 0, is shown as the limit of the container's cgroup.
	MemoryBytes int64

	folder string
}

// Mount puts a file or folder of the machine into a container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Create writes the container's files into a new folder.
func (c *Container) Create(folder string) error {
	c.folder = folder
	memory := "max"
	if c.MemoryBytes > 0 {
		memory = fmt.Sprint(c.MemoryBytes)
	}
	mounts := []Mount{{Source: "/dev/null", Target: "/dev/null"}, {Source: "/dev/urandom", Target: "/dev/urandom"}}
	errs := []error{os.MkdirAll(c.root(), 0o755)}
	for path, content := range map[string]string{
		"/etc/hosts":                "127.0.0.1 localhost\n" + c.Host.IP + " " + strings.Join(c.Hostnames, " "),
		"/etc/resolv.conf":          "nameserver " + Gateway + "\noptions ndots:5\nsearch " + strings.Join(c.Search, " "),
		"/proc/self/cgroup":         "0::/",
		"/proc/self/mountinfo":      "2 1 0:2 / /sys/fs/cgroup ro - cgroup2 cgroup rw",
		"/sys/fs/cgroup/memory.max": memory,
	} {
		source := filepath.Join(folder, filepath.Base(path))
		errs = append(errs, os.WriteFile(source, []byte(content+"\n"), 0o644))
		mounts = append(mounts, Mount{source, path, true})
	}
	var table strings.Builder
	table.WriteString(Mount{c.Image.Root, "/", c.ReadOnly}.entry(c.root()))
	for _, mount := range append(mounts, c.Mounts...) {
		errs = append(errs, mount.makeTarget(c.Image.Root))
		table.WriteString(mount.entry(c.root()))
	}
	return errors.Join(append(errs, os.WriteFile(filepath.Join(folder, "fstab"), []byte(table.String()), 0o644))...)
}

func (c *Container) root() string { return filepath.Join(c.folder, "root") }

func (m Mount) entry(root string) string {
	options := "bind"
	if m.ReadOnly {
		options += ",ro"
	}
	return fmt.Sprintln(m.Source, filepath.Join(root, m.Target), "none", options)
}

func (m Mount) makeTarget(root string) error {
	target := filepath.Join(root, m.Target)
	source, err := os.Stat(m.Source)
	if err != nil {
		return err
	}
	if source.IsDir() {
		return os.MkdirAll(target, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
}

// Command returns a command that runs in the container, as `docker exec` does. Its mounts are in a namespace of its
// own, and each wrapper gives way to the next, so signals reach the program itself.
func (c *Container) Command(arguments ...string) *exec.Cmd {
	user, group, _ := strings.Cut(cmp.Or(c.User, c.Image.User), ":")
	unshare, _ := exec.LookPath("unshare") // Enter has run it
	return exec.Command("ip", slices.Concat([]string{
		"netns", "exec", c.Host.namespace, "unshare", "--uts", "sh", "-ec", `hostname $1; mount --all --fstab $2; shift 2; exec env -i "$@"`,
		"sh", c.Hostnames[0], filepath.Join(c.folder, "fstab"),
	}, c.Image.Env, c.Env, []string{
		unshare, "--root", c.root(), "--wd", cmp.Or(c.Image.WorkingDir, "/"), "--setuid", user, "--setgid", group, "--",
	}, arguments)...)
}

// Process is a container's main process.
type Process struct {
	// Exited is closed when it has ended, and Err is then set.
	Exited chan struct{}
	Err    error

	process *os.Process
}

// Start starts the main process.
func (c *Container) Start() (*Process, error) {
	arguments := slices.Concat(c.Entrypoint, c.Cmd)
	if c.Entrypoint == nil && c.Cmd == nil {
		arguments = c.Image.Cmd
	}
	if c.Entrypoint == nil {
		arguments = slices.Concat(c.Image.Entrypoint, arguments)
	}
	log, err := os.OpenFile(filepath.Join(c.folder, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := c.Command(arguments...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Exited: make(chan struct{}), process: cmd.Process}
	go func() {
		p.Err = cmd.Wait()
		close(p.Exited)
	}()
	return p, nil
}

// Log returns the end of what the main process has written.
func (c *Container) Log() string {
	log, err := os.ReadFile(filepath.Join(c.folder, "log"))
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-4<<10):])
}

// Terminate sends SIGTERM.
func (p *Process) Terminate() { _ = p.process.Signal(syscall.SIGTERM) }

// Kill ends the process, if it has not ended, and waits for it.
func (p *Process) Kill() {
	_ = p.process.Kill()
	<-p.Exited
}
