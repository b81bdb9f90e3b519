package kube

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync/atomic"

	"flotilla/tests/deploy/sandbox"
)

const clusterDomain = ".svc.cluster.local"

// services stands in for DNS and kube-proxy. Like them, it goes by the endpoint slices.
type services struct {
	cluster   *Cluster
	routes    atomic.Pointer[routes]
	listeners map[string]io.Closer
}

type routes struct {
	// names maps DNS names to IPs, and backends a service's address and port to those of its ready pods.
	names    map[string]string
	backends map[string][]string
}

func newServices(cluster *Cluster) *services {
	s := &services{cluster: cluster, listeners: map[string]io.Closer{}}
	s.routes.Store(new(routes))
	sandbox.ServeDNS(cluster.t, s.lookUp)
	return s
}

func (s *services) lookUp(name string) string { return s.routes.Load().names[name] }

func (s *services) refresh() error {
	var listed struct{ Items []serviceObject }
	var slices struct{ Items []endpointSlice }
	err := errors.Join(s.cluster.call(http.MethodGet, "/api/v1/services?fieldSelector=metadata.name!=kubernetes", nil, &listed),
		s.cluster.call(http.MethodGet, "/apis/discovery.k8s.io/v1/endpointslices", nil, &slices))
	if err != nil {
		return err
	}
	fresh := &routes{names: map[string]string{}, backends: map[string][]string{}}
	for _, service := range listed.Items {
		for _, slice := range slices.Items {
			if slice.Metadata.Namespace == service.Metadata.Namespace && slice.Metadata.Labels["kubernetes.io/service-name"] == service.Metadata.Name {
				fresh.add(service, slice)
			}
		}
	}
	s.routes.Store(fresh)
	for address := range fresh.backends {
		if s.listeners[address] == nil {
			listener, err := sandbox.Forward(address, func() string { return s.pick(address) })
			if err != nil {
				return err
			}
			s.listeners[address] = listener
		}
	}
	return nil
}

func (r *routes) add(service serviceObject, slice endpointSlice) {
	name, headless := service.Metadata.Name+"."+service.Metadata.Namespace+clusterDomain, service.Spec.ClusterIP == "None"
	if !headless {
		r.names[name] = service.Spec.ClusterIP
	}
	for _, endpoint := range slice.Endpoints {
		switch {
		case !endpoint.Conditions.Ready:
		case headless:
			r.names[endpoint.Hostname+"."+name] = endpoint.Addresses[0]
		default:
			for _, port := range service.Spec.Ports {
				for _, target := range slice.Ports {
					if address := fmt.Sprint(service.Spec.ClusterIP, ":", port.Port); target.Name == port.Name {
						r.backends[address] = append(r.backends[address], fmt.Sprint(endpoint.Addresses[0], ":", target.Port))
					}
				}
			}
		}
	}
}

// pick returns a ready pod behind a service's address, or "".
func (s *services) pick(address string) string {
	backends := s.routes.Load().backends[address]
	if len(backends) == 0 {
		return ""
	}
	return backends[rand.IntN(len(backends))]
}

func (s *services) close() {
	for _, listener := range s.listeners {
		listener.Close()
	}
}
