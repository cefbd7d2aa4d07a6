# Networking kinds that leave out every field with a default.
apiVersion: v1
kind: Service
metadata: {name: plain}
spec: {ports: [{port: 80}], selector: {app: web}}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, selector: {app: web}}
---
apiVersion: v1
kind: Service
metadata: {name: unbound}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: unbound-single}
spec: {clusterIP: None, ipFamilyPolicy: SingleStack}
---
apiVersion: v1
kind: Service
metadata: {name: sticky}
spec: {ports: [{port: 80}], sessionAffinity: ClientIP}
---
apiVersion: v1
kind: Service
metadata: {name: external-ip}
spec: {ports: [{port: 80}], externalIPs: [192.0.2.1]}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: example.com}
---
apiVersion: v1
kind: Service
metadata: {name: node-port}
spec: {ports: [{port: 80}], type: NodePort}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec: {ports: [{port: 80}], type: LoadBalancer, externalTrafficPolicy: Local}
---
apiVersion: v1
kind: Service
metadata: {name: no-node-ports}
spec: {ports: [{port: 80}], type: LoadBalancer, allocateLoadBalancerNodePorts: false}
---
apiVersion: v1
kind: Service
metadata: {name: prefers-dual}
spec: {ports: [{port: 80}], ipFamilyPolicy: PreferDualStack}
---
apiVersion: v1
kind: Endpoints
metadata: {name: plain}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: plain}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]
ports: [{port: 80}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: plain}
spec: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: egress}
spec: {egress: [{ports: [{port: 80}]}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: plain}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: plain}
spec: {controller: example.com/ingress, parameters: {kind: Settings, name: a}}
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: plain}
spec: {cidrs: [192.0.2.0/24]}
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: 192.0.2.1}
spec: {parentRef: {resource: services, name: web}}
