package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"flotilla/tests/deploy/sandbox"
)

// createContainer sets up what a pod's spec asks for.
func (p *Pod) createContainer(image *sandbox.Image) error {
	spec, namespace := p.object.Spec, p.object.Metadata.Namespace
	if image == nil {
		return fmt.Errorf("no image is named %s", p.Image)
	}
	c := &sandbox.Container{
		Image: image, Host: p.Host, Hostnames: []string{cmp.Or(spec.Hostname, p.Name)},
		Search:   []string{namespace + clusterDomain, clusterDomain[1:], "cluster.local"},
		ReadOnly: p.spec.SecurityContext.ReadOnlyRootFilesystem,
	}
	if spec.Subdomain != "" {
		c.Hostnames = append(c.Hostnames, spec.Hostname+"."+spec.Subdomain+"."+c.Search[0])
	}
	if user := spec.SecurityContext; user.RunAsUser != 0 {
		c.User = fmt.Sprint(user.RunAsUser, ":", user.RunAsGroup)
	}
	if limit := p.spec.Resources.Limits.Memory; limit != "" {
		if _, err := fmt.Sscanf(limit, "%dGi", &c.MemoryBytes); err != nil {
			return fmt.Errorf("the memory limit %s: %w", limit, err)
		}
		c.MemoryBytes <<= 30
	}
	values := map[string]string{}
	for _, v := range p.spec.Env {
		value, err := p.valueOf(v)
		if err != nil {
			return err
		}
		values[v.Name], c.Env = value, append(c.Env, v.Name+"="+value)
	}
	c.Entrypoint, c.Cmd = expand(p.spec.Command, values), expand(p.spec.Args, values)
	folder := filepath.Join(p.kubelet.cluster.folder, p.object.Metadata.UID)
	for _, mount := range p.spec.VolumeMounts {
		volume := spec.Volumes[slices.IndexFunc(spec.Volumes, func(v volumeSpec) bool { return v.Name == mount.Name })]
		source, err := p.prepareVolume(volume, folder)
		if err != nil {
			return err
		}
		c.Mounts = append(c.Mounts, sandbox.Mount{Source: source, Target: mount.MountPath, ReadOnly: mount.ReadOnly})
	}
	p.container = c
	return c.Create(folder)
}

var reference = regexp.MustCompile(`\$\(\w+\)`)

func expand(arguments []string, values map[string]string) (expanded []string) {
	for _, argument := range arguments {
		expanded = append(expanded, reference.ReplaceAllStringFunc(argument, func(match string) string {
			if value, known := values[strings.Trim(match, "$()")]; known {
				return value
			}
			return match
		}))
	}
	return expanded
}

func (p *Pod) valueOf(v variable) (string, error) {
	if from := v.ValueFrom.SecretKeyRef; from != nil {
		secret, err := p.secret(from.Name)
		return string(secret[from.Key]), err
	}
	if v.ValueFrom.FieldRef == nil {
		return v.Value, nil
	}
	path := v.ValueFrom.FieldRef.FieldPath
	if label, ok := strings.CutPrefix(path, "metadata.labels"); ok {
		return p.object.Metadata.Labels[strings.Trim(label, "[']")], nil
	}
	if value, ok := map[string]string{"metadata.name": p.Name, "status.podIP": p.Host.IP}[path]; ok {
		return value, nil
	}
	return "", fmt.Errorf("this kubelet does not know the field %s", path)
}

func (p *Pod) secret(name string) (map[string][]byte, error) {
	var secret struct{ Data map[string][]byte }
	err := p.kubelet.cluster.call(http.MethodGet, objectPath(p.object.Metadata.Namespace, "secrets", name), nil, &secret)
	return secret.Data, err
}

// prepareVolume returns the volume's folder. It belongs to root, so a pod gets at it only through its fsGroup.
func (p *Pod) prepareVolume(volume volumeSpec, podFolder string) (string, error) {
	group := p.object.Spec.SecurityContext.FSGroup
	if from := volume.PersistentVolumeClaim; from != nil {
		var claim struct{ Spec struct{ VolumeName string } }
		if err := p.kubelet.cluster.call(http.MethodGet, objectPath(p.object.Metadata.Namespace, "persistentvolumeclaims", from.ClaimName), nil, &claim); err != nil {
			return "", err
		}
		folder := p.kubelet.cluster.volumePath(claim.Spec.VolumeName)
		return folder, errors.Join(os.MkdirAll(filepath.Join(folder, "lost+found"), 0o700), os.Chown(folder, 0, group), os.Chmod(folder, 0o775))
	}
	if volume.Secret == nil {
		return "", fmt.Errorf("this kubelet does not know the kind of the volume %s", volume.Name)
	}
	files, err := p.secret(volume.Secret.SecretName)
	if all := files; volume.Secret.Items != nil {
		files = map[string][]byte{}
		for _, item := range volume.Secret.Items {
			files[item.Path] = all[item.Key]
		}
	}
	folder := filepath.Join(podFolder, "volumes", volume.Name)
	errs := []error{err, os.MkdirAll(folder, 0o755)}
	for name, content := range files {
		path := filepath.Join(folder, name)
		errs = append(errs, os.WriteFile(path, content, fs.FileMode(volume.Secret.DefaultMode)), os.Chown(path, 0, group))
	}
	return folder, errors.Join(errs...)
}
