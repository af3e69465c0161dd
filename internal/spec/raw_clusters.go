package spec

// RawClusterUsers returns the clusters that raw fields send requests to, such as by a route or a mirror.
// Each comes with one service or listener that has such a field.
func (c *Config) RawClusterUsers() map[string]string {
	users := map[string]string{}
	for _, listener := range c.Listeners {
		for _, raw := range []Raw{listener.Envoy.Listener, listener.Envoy.HTTP} {
			findClusters(raw, "", func(cluster string) { users[cluster] = "the listener " + listener.Name })
		}
	}
	for _, name := range Names(c.Services) {
		envoy := c.Services[name].Envoy
		for _, raw := range []Raw{envoy.Route, envoy.VirtualHost} {
			findClusters(raw, "", func(cluster string) { users[cluster] = "the service " + name })
		}
	}
	return users
}

// findClusters calls found for each cluster that a raw value names. The value stands under the key parent.
func findClusters(value any, parent string, found func(cluster string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			findClusters(item, parent, found)
		}
	case Raw:
		for key, field := range value {
			isWeighted := parent == "clusters" && key == "name"
			namesCluster := isWeighted || key == "cluster" || key == "cluster_name" || key == "clusterName"
			if name, isText := field.(string); isText && namesCluster {
				found(name)
			}
			findClusters(field, key, found)
		}
	}
}
