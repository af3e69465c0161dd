// Package kubernetes finds instances in a Service's EndpointSlices.
package kubernetes

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

const (
	retryAfter = 2 * time.Second
	// batchPause lets a burst of events cost one pass over the slices.
	batchPause = 50 * time.Millisecond
)

// Source is one cluster. Its zero value finds the cluster as kubectl does, or from within a pod.
type Source struct {
	Kubeconfig string

	mu   sync.Mutex
	pods map[string]*podWatch // By namespace.
}

// podWatch is shared by the backends of one namespace.
type podWatch struct {
	cache.SharedIndexInformer
	users int
	stop  context.CancelFunc
}

// Watch reports a backend's instances at each change, until ctx ends.
func (s *Source) Watch(ctx context.Context, backend spec.Backend, report discovery.Report) {
	target := *backend.Kubernetes
	for ctx.Err() == nil {
		if err := s.watch(ctx, target, report); err != nil {
			report(nil, fmt.Errorf("watch the EndpointSlices of %s/%s: %w", target.Namespace, target.Service, err))
		}
		time.Sleep(retryAfter)
	}
}

// watch reports the instances until the first failure.
func (s *Source) watch(ctx context.Context, target spec.Kubernetes, report discovery.Report) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	endpointSlices, err := s.sliceInformer(target, fail)
	if err != nil {
		return err
	}
	pods, err := s.watchPods(ctx, target.Namespace)
	if err != nil {
		return err
	}

	changed := make(chan struct{}, 1)
	for _, informer := range []cache.SharedIndexInformer{endpointSlices, pods} {
		handler, err := informer.AddEventHandler(signalOnChange(changed))
		if err != nil {
			return err
		}
		defer func() { _ = informer.RemoveEventHandler(handler) }()
	}

	// The pods only add detail to the instances, so nothing waits for them.
	go endpointSlices.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), endpointSlices.HasSynced) {
		return context.Cause(ctx)
	}

	for ctx.Err() == nil {
		report(instances(target, endpointSlices.GetStore().List(), pods.GetStore()))
		select {
		case <-changed:
		case <-ctx.Done():
		}
		time.Sleep(batchPause)
	}
	return context.Cause(ctx)
}

// sliceInformer returns an informer for a Service's EndpointSlices that calls fail at each failure.
// By default an informer hides failures, and goes on with a cache that is out of date.
func (s *Source) sliceInformer(target spec.Kubernetes, fail func(error)) (cache.SharedIndexInformer, error) {
	selector := discoveryv1.LabelServiceName + "=" + target.Service
	list, err := s.listWatch(discoveryv1.SchemeGroupVersion, "endpointslices", target.Namespace, selector)
	if err != nil {
		return nil, err
	}
	open := list.WatchFuncWithContext
	list.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		events, err := open(ctx, options)
		if err != nil {
			fail(err)
		}
		return events, err
	}

	informer := cache.NewSharedIndexInformer(listThenWatch{list}, &discoveryv1.EndpointSlice{}, 0, nil)
	if err := informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { fail(err) }); err != nil {
		return nil, err
	}
	return informer, nil
}

// signalOnChange returns a handler that sends on changed at each event, and never blocks.
func signalOnChange(changed chan<- struct{}) cache.ResourceEventHandler {
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    signal,
		DeleteFunc: signal,
		UpdateFunc: func(_, updated any) { signal(updated) },
	}
}

// listThenWatch turns off streaming lists, whose failures the informer retries in silence.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// watchPods returns the pods of a namespace, which are watched until the last user's ctx ends.
func (s *Source) watchPods(ctx context.Context, namespace string) (cache.SharedIndexInformer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.pods[namespace]
	if w == nil {
		list, err := s.listWatch(corev1.SchemeGroupVersion, "pods", namespace, "")
		if err != nil {
			return nil, err
		}
		running, stop := context.WithCancel(context.Background())
		w = &podWatch{SharedIndexInformer: cache.NewSharedIndexInformer(listThenWatch{list}, &corev1.Pod{}, 0, nil), stop: stop}
		_ = w.SetTransform(trimPod) // It fails only once the informer runs.
		go w.RunWithContext(running)
		if s.pods == nil {
			s.pods = map[string]*podWatch{}
		}
		s.pods[namespace] = w
	}
	w.users++
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.users--
		if w.users == 0 {
			w.stop()
			delete(s.pods, namespace)
		}
	})
	return w, nil
}

// listWatch lists and watches one resource. Its client knows only two API groups, which keeps the others out of the binary.
func (s *Source) listWatch(version schema.GroupVersion, resource, namespace, selector string) (*cache.ListWatch, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; check serve --kubeconfig", err)
	}
	types := runtime.NewScheme()
	groups := runtime.SchemeBuilder{corev1.AddToScheme, discoveryv1.AddToScheme}
	if err := groups.AddToScheme(types); err != nil {
		return nil, err
	}

	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(types).WithoutConversion()
	config.UserAgent = "controlplane"
	config.APIPath = "/apis"
	if version.Group == "" {
		config.APIPath = "/api"
	}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	filter := func(options *metav1.ListOptions) { options.LabelSelector = selector }
	list := cache.NewFilteredListWatchFromClient(client, resource, namespace, filter)
	requireNewestLists(list)
	return list, nil
}

// requireNewestLists makes each list a consistent read. An informer asks for resourceVersion "0" at first, which lets an
// API server answer from a cache of any age. That could bring back pods that this server, or the leader before it, has removed.
func requireNewestLists(list *cache.ListWatch) {
	get := list.ListWithContextFunc
	list.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		options.ResourceVersion = ""
		options.ResourceVersionMatch = ""
		return get(ctx, options)
	}
}
