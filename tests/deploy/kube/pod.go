package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"flotilla/tests/deploy/sandbox"
)

// Pod is one pod, with one container, from its scheduling to its deletion.
type Pod struct {
	Name, Image, Node string
	Host              *sandbox.Host

	kubelet   *Kubelet
	object    podObject
	spec      containerSpec
	container *sandbox.Container
	ready     atomic.Bool
	// wanted ends when the pod is asked to stop, and exists when it is gone from the API server.
	wanted, exists  context.Context
	terminate, kill context.CancelFunc
}

func (k *Kubelet) newPod(ctx context.Context, object podObject) (p *Pod, err error) {
	spec := object.Spec.Containers[0]
	p = &Pod{Name: object.Metadata.Name, Image: spec.Image, Node: object.Spec.NodeName, kubelet: k, object: object, spec: spec}
	p.exists, p.kill = context.WithCancel(ctx)
	p.wanted, p.terminate = context.WithCancel(p.exists)
	if p.Host, err = sandbox.NewHost(); err != nil {
		return nil, err
	}
	return p, p.createContainer(k.images[p.Image])
}

// Ready reports whether the pod passes its readiness probe and has not been asked to stop.
func (p *Pod) Ready() bool { return p != nil && p.ready.Load() && p.wanted.Err() == nil }

// Alive runs the liveness probe once.
func (p *Pod) Alive() error { return p.probe(p.spec.LivenessProbe) }

// Command returns a command that runs in the pod, as with `kubectl exec`.
func (p *Pod) Command(arguments ...string) *exec.Cmd { return p.container.Command(arguments...) }

func (p *Pod) run() {
	for !p.kubelet.admits(p) && p.wanted.Err() == nil {
		time.Sleep(pollEvery)
	}
	for p.wanted.Err() == nil {
		p.runContainer()
	}
	if err := p.Host.Close(); err != nil {
		p.kubelet.cluster.t.Error(err)
	}
	// This fails if the pod was deleted by force.
	_ = p.kubelet.cluster.call(http.MethodDelete, p.path(), object{"gracePeriodSeconds": 0, "preconditions": object{"uid": p.object.Metadata.UID}}, nil)
}

func (p *Pod) path() string { return objectPath(p.object.Metadata.Namespace, "pods", p.Name) }

func (p *Pod) runContainer() {
	process, err := p.container.Start()
	if err != nil {
		p.kubelet.cluster.t.Error(err)
		p.terminate()
		return
	}
	defer process.Kill()
	p.setStatus("Running", false)
	stopProbes := p.startProbes(process)
	select {
	case <-p.wanted.Done():
		stopProbes()
		p.stop(process)
	case <-process.Exited:
		stopProbes()
		p.afterExit(process.Err)
	}
}

func (p *Pod) afterExit(err error) {
	if p.object.Spec.RestartPolicy != "Never" {
		p.kubelet.report(p, "exited by itself: %v", err)
		p.setStatus("Running", false)
		time.Sleep(time.Second)
		return
	}
	phase := "Succeeded"
	if err != nil {
		phase = "Failed"
	}
	p.setStatus(phase, false)
	<-p.wanted.Done()
}

func (p *Pod) stop(process *sandbox.Process) {
	grace := time.After(seconds(p.object.Spec.TerminationGracePeriodSeconds))
	signal := time.AfterFunc(seconds(p.spec.Lifecycle.PreStop.Sleep.Seconds), process.Terminate)
	defer signal.Stop()
	select {
	case <-process.Exited:
		if process.Err != nil {
			p.kubelet.report(p, "stopped with %v", process.Err)
		}
	case <-grace:
		p.kubelet.report(p, "outlasted its grace period")
	case <-p.exists.Done():
	}
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func (p *Pod) setStatus(phase string, ready bool) {
	condition := object{"type": "Ready", "status": "False", "lastTransitionTime": time.Now().UTC().Format(time.RFC3339)}
	if ready {
		condition["status"] = "True"
	}
	err := p.kubelet.cluster.call(http.MethodPatch, p.path()+"/status", object{
		"metadata": object{"uid": p.object.Metadata.UID},
		"status":   object{"phase": phase, "podIP": p.Host.IP, "podIPs": []object{{"ip": p.Host.IP}}, "conditions": []object{condition}},
	}, nil)
	if err != nil {
		p.kubelet.cluster.t.Log(err) // it may have been deleted by force
	}
	p.ready.Store(ready)
}

func (p *Pod) startProbes(process *sandbox.Process) (stop func()) {
	ctx, cancel := context.WithCancel(p.wanted)
	var probes sync.WaitGroup
	probes.Go(func() {
		p.repeat(ctx, p.spec.LivenessProbe, func(err error) {
			if err != nil {
				p.kubelet.report(p, "failed its liveness probe: %v", err)
				process.Kill()
			}
		})
	})
	probes.Go(func() {
		p.repeat(ctx, p.spec.ReadinessProbe, func(err error) {
			if ready := err == nil; ready != p.ready.Load() {
				if p.setStatus("Running", ready); !ready {
					p.kubelet.report(p, "is no longer ready: %v", err)
				}
			}
		})
	})
	return func() {
		cancel()
		probes.Wait()
	}
}

// repeat tells of each success, and of each failure from the threshold on.
func (p *Pod) repeat(ctx context.Context, spec *probeSpec, tell func(error)) {
	for failures := 0; spec != nil; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(seconds(spec.PeriodSeconds)):
		}
		err := p.probe(spec)
		if failures++; err == nil {
			failures = 0
		}
		if err == nil || failures >= spec.FailureThreshold {
			tell(err)
		}
	}
}

// Like the real kubelet, a probe checks no certificate and keeps no connection.
var probeTransport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}

func (p *Pod) probe(spec *probeSpec) error {
	for _, port := range p.spec.Ports {
		if port.Name != spec.HTTPGet.Port {
			continue
		}
		client := http.Client{Transport: probeTransport, Timeout: seconds(spec.TimeoutSeconds)}
		response, err := client.Get(fmt.Sprintf("%s://%s:%d%s", strings.ToLower(spec.HTTPGet.Scheme), p.Host.IP, port.ContainerPort, spec.HTTPGet.Path))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		return err
	}
	return errors.New("the probe names no port of the container")
}
