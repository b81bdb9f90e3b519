package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"flotilla/tests/deploy/sandbox"
)

const pollEvery = 300 * time.Millisecond

// Kubelet runs the pods of all nodes in the sandbox.
type Kubelet struct {
	cluster  *Cluster
	images   map[string]*sandbox.Image
	services *services
	workers  sync.WaitGroup

	mu        sync.Mutex
	pods      []*Pod
	admit     func(*Pod) bool
	incidents []string
}

// StartKubelet runs scheduled pods until the test ends.
func (c *Cluster) StartKubelet(images map[string]*sandbox.Image) *Kubelet {
	k := &Kubelet{cluster: c, images: images, services: newServices(c)}
	ctx := c.t.Context()
	k.workers.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pollEvery) {
			if err := errors.Join(k.syncPods(ctx), k.services.refresh()); err != nil {
				c.t.Error(err)
				return
			}
		}
	})
	c.t.Cleanup(func() {
		k.workers.Wait()
		k.services.close()
		for _, pod := range k.pods {
			if c.t.Failed() {
				c.t.Logf("log of %s at %s:\n%s", pod.Name, pod.Host.IP, pod.container.Log())
			}
		}
	})
	return k
}

func (k *Kubelet) syncPods(ctx context.Context) error {
	var listed struct{ Items []podObject }
	if err := k.cluster.call(http.MethodGet, "/api/v1/pods?fieldSelector=spec.nodeName!=", nil, &listed); err != nil {
		return err
	}
	wanted := map[string]podObject{}
	for _, pod := range listed.Items {
		wanted[pod.Metadata.UID] = pod
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, pod := range k.pods {
		if latest, exists := wanted[pod.object.Metadata.UID]; !exists {
			pod.kill()
		} else if latest.Metadata.DeletionTimestamp != "" {
			pod.terminate()
		}
		delete(wanted, pod.object.Metadata.UID)
	}
	for _, object := range wanted {
		pod, err := k.newPod(ctx, object)
		if err != nil {
			return fmt.Errorf("%s: %w", object.Metadata.Name, err)
		}
		k.pods = append(k.pods, pod)
		k.workers.Go(pod.run)
	}
	return nil
}

// Pod returns the latest pod of that name, or nil.
func (k *Kubelet) Pod(name string) (latest *Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, pod := range k.pods {
		if pod.Name == name {
			latest = pod
		}
	}
	return latest
}

// Admit holds each new pod's container back until admit, unless it is nil, returns true for it.
func (k *Kubelet) Admit(admit func(*Pod) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.admit = admit
}

func (k *Kubelet) admits(pod *Pod) bool {
	k.mu.Lock()
	admit := k.admit
	k.mu.Unlock()
	return admit == nil || admit(pod)
}

// Incidents returns what has happened since the last call that should not happen to a healthy pod.
func (k *Kubelet) Incidents() (incidents []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	incidents, k.incidents = k.incidents, nil
	return incidents
}

func (k *Kubelet) report(pod *Pod, format string, arguments ...any) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.incidents = append(k.incidents, pod.Name+" "+fmt.Sprintf(format, arguments...))
}

// ServiceIP returns the address of a service, or "".
func (k *Kubelet) ServiceIP(namespace, name string) string {
	return k.services.lookUp(name + "." + namespace + clusterDomain)
}

// Backend returns the address and port of a ready pod behind a service's, or "".
func (k *Kubelet) Backend(address string) string { return k.services.pick(address) }
