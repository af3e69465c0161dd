package kubernetes

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

// instances joins a Service's slices. A dual-stack Service lists each pod twice, and then only the IPv4 addresses are used.
func instances(target spec.Kubernetes, objects []any, pods cache.Store) ([]discovery.Instance, error) {
	byFamily := map[discoveryv1.AddressType][]discovery.Instance{}
	var offered []string
	for _, object := range objects {
		slice := object.(*discoveryv1.EndpointSlice)
		port, names := portOf(slice, target.Port)
		for _, endpoint := range slice.Endpoints {
			if port == "" || len(endpoint.Addresses) == 0 {
				offered = append(offered, names...)
				continue
			}
			byFamily[slice.AddressType] = append(byFamily[slice.AddressType], instanceOf(endpoint, port, target.Namespace, pods))
		}
	}

	for _, family := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6} {
		if len(byFamily[family]) > 0 {
			return byFamily[family], nil
		}
	}
	if len(offered) == 0 {
		return nil, nil
	}
	slices.Sort(offered)
	ports := spec.List(slices.Compact(offered))
	return nil, fmt.Errorf("set port to one of those that %s/%s has: %s", target.Namespace, target.Service, ports)
}

func instanceOf(endpoint discoveryv1.Endpoint, port, namespace string, pods cache.Store) discovery.Instance {
	i := discovery.Instance{
		Address: net.JoinHostPort(endpoint.Addresses[0], port),
		Zone:    ptr.Deref(endpoint.Zone, ""),
		Unready: unready(endpoint.Conditions),
	}
	ref := endpoint.TargetRef
	if ref == nil {
		return i
	}

	i.ID = string(ref.UID)
	object, found, _ := pods.GetByKey(namespace + "/" + ref.Name)
	if !found {
		return i
	}
	if pod := object.(*corev1.Pod); pod.UID == ref.UID {
		addPodStatus(&i, pod)
	}
	return i
}

// portOf returns the number of the wanted port, which can differ between slices. If there is no such port, it lists the slice's ports.
func portOf(slice *discoveryv1.EndpointSlice, wanted string) (number string, offered []string) {
	for _, port := range slice.Ports {
		if ptr.Deref(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP || port.Port == nil {
			continue
		}
		name := ptr.Deref(port.Name, "")
		number := strconv.Itoa(int(*port.Port))

		isOnlyPort := wanted == "" && len(slice.Ports) == 1
		isWanted := wanted != "" && (wanted == name || wanted == number)
		if isOnlyPort || isWanted {
			return number, nil
		}
		offered = append(offered, fmt.Sprintf("%q (%s)", name, number))
	}
	return "", offered
}

// unready reads all three conditions, since publishNotReadyAddresses makes ready true for every pod.
func unready(c discoveryv1.EndpointConditions) string {
	switch {
	case ptr.Deref(c.Terminating, false):
		return "Kubernetes lists it as terminating"
	case !ptr.Deref(c.Ready, true) || !ptr.Deref(c.Serving, true):
		return "Kubernetes lists it as not ready"
	}
	return ""
}

func addPodStatus(i *discovery.Instance, pod *corev1.Pod) {
	restarts := 0
	for _, container := range pod.Status.ContainerStatuses {
		restarts += int(container.RestartCount)
		if waiting := container.State.Waiting; waiting != nil {
			i.Dead = fmt.Sprintf("the container %s of %s is waiting: %s", container.Name, pod.Name, waiting.Reason)
		} else if ended := container.State.Terminated; ended != nil {
			i.Dead = fmt.Sprintf("the container %s of %s has ended: %s", container.Name, pod.Name, ended.Reason)
		}
	}
	i.Restarts = &restarts
	i.Alive = len(pod.Status.ContainerStatuses) > 0 && i.Dead == ""
}

// trimPod keeps only the fields that addPodStatus reads, to save memory.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Status:     corev1.PodStatus{ContainerStatuses: pod.Status.ContainerStatuses},
	}, nil
}
