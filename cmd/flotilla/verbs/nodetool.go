package verbs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/certs"
)

// Scripts pass Cassandra's JMX port, which here stands for the default one.
const jmxPort = "7199"

var javaOption = regexp.MustCompile(`^-(D[\w.-]+=|X[a-zX])`)

// Arguments returns a command line, without the program's name, as root should see it. Under the name nodetool it
// translates that tool's options, and sets the password's variable if one of them gives it.
func Arguments(root *cobra.Command, commandLine []string) (args []string, err error) {
	if args = commandLine[1:]; filepath.Base(commandLine[0]) == "nodetool" {
		if args, err = fromNodetool(args); err != nil {
			return nil, err
		}
	}
	if len(args) > 0 {
		cmd, _, _ := root.Find(args[:1])
		if _, ignores := cmd.Annotations[ignoresOptions]; ignores {
			return append([]string{args[0]}, ownOptions(cmd, args[1:])...), nil
		}
	}
	return args, nil
}

// fromNodetool puts the verb first, and the options that nodetool takes before or after it next.
func fromNodetool(args []string) ([]string, error) {
	var flags, rest []string
	user, passwordFile := option.DefaultUser, ""
	for i := 0; i < len(args); i++ {
		name, value, inline := strings.Cut(args[i], "=")
		if !inline && slices.Contains([]string{"-h", "--host", "-p", "--port", "-u", "--username", "-pw", "--password", "-pwf", "--password-file", "-st", "-et"}, name) {
			if i++; i == len(args) {
				return nil, fmt.Errorf("%s needs a value", name)
			}
			value = args[i]
		}
		switch name {
		case "--":
			rest, i = append(rest, args[i:]...), len(args)
		case "-h", "--host":
			flags = append(flags, "--host="+value)
		case "-p", "--port":
			if value != jmxPort {
				flags = append(flags, "--grpc-port="+value)
			}
		case "-u", "--username":
			user, flags = value, append(flags, "--user="+value)
		case "-pw", "--password":
			if err := usePassword(value); err != nil {
				return nil, err
			}
		case "-pwf", "--password-file":
			passwordFile = value
		case "-st":
			flags = append(flags, "--start-token="+value)
		case "-et":
			flags = append(flags, "--end-token="+value)
		case "-pp", "--print-port":
			flags = append(flags, "--print-port")
		case "--ssl":
			flags = append(flags, "--tls")
		default:
			if !javaOption.MatchString(args[i]) {
				rest = append(rest, args[i])
			}
		}
	}
	if len(rest) == 0 || rest[0] == "help" || rest[0] == "version" {
		return rest, nil // these ask no node
	}
	if passwordFile != "" {
		if err := usePasswordFile(passwordFile, user); err != nil {
			return nil, err
		}
	}
	return slices.Concat(rest[:1], flags, rest[1:]), nil
}

// usePassword overrides what the environment says.
func usePassword(password string) error {
	if err := os.Unsetenv(option.PasswordVariable + "_FILE"); err != nil {
		return err
	}
	return os.Setenv(option.PasswordVariable, password)
}

// usePasswordFile reads a file in JMX's format: on each line a role and its password.
func usePasswordFile(path, user string) error {
	text, err := certs.ReadText(path)
	if err != nil {
		return err
	}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == user {
			return usePassword(strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), user)))
		}
	}
	return fmt.Errorf("%s has no line for the role %s: nodetool's password file has a role, a space and its password on each", path, user)
}
