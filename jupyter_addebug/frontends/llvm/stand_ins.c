// Library functions that move or compute floats, and whose code is in no header. These definitions are linked in
// where a program declares one, so that the pass can see what it does.

typedef __SIZE_TYPE__ size_t;
typedef double _Complex number;

double exp(double), log(double), sqrt(double), sin(double), cos(double), sinh(double), cosh(double);
double hypot(double, double), atan2(double, double), fabs(double), copysign(double, double);

#define RE(z) (__real__(z))
#define IM(z) (__imag__(z))
#define MAKE(re, im) __builtin_complex((double)(re), (double)(im))

number __muldc3(double a, double b, double c, double d) { return MAKE(a * c - b * d, a * d + b * c); }

number __divdc3(double a, double b, double c, double d) {
  double size = hypot(c, d);
  c /= size, d /= size;
  return MAKE((a * c + b * d) / size, (b * c - a * d) / size);
}

double cabs(number z) { return hypot(RE(z), IM(z)); }
double carg(number z) { return atan2(IM(z), RE(z)); }
number cexp(number z) { return MAKE(exp(RE(z)) * cos(IM(z)), exp(RE(z)) * sin(IM(z))); }
number clog(number z) { return MAKE(log(cabs(z)), carg(z)); }
number csin(number z) { return MAKE(sin(RE(z)) * cosh(IM(z)), cos(RE(z)) * sinh(IM(z))); }
number ccos(number z) { return MAKE(cos(RE(z)) * cosh(IM(z)), -sin(RE(z)) * sinh(IM(z))); }
number csinh(number z) { return MAKE(sinh(RE(z)) * cos(IM(z)), cosh(RE(z)) * sin(IM(z))); }
number ccosh(number z) { return MAKE(cosh(RE(z)) * cos(IM(z)), sinh(RE(z)) * sin(IM(z))); }
number cpow(number z, number w) { return z == 0 ? w == 0 : cexp(w * clog(z)); }

number csqrt(number z) {
  double larger = sqrt(0.5 * (cabs(z) + fabs(RE(z)))), smaller = larger == 0 ? 0 : IM(z) / (2 * larger);
  double sign = copysign(1, IM(z));
  return RE(z) >= 0 ? MAKE(larger, smaller) : MAKE(sign * smaller, sign * larger);
}

#define WIDE(name) float _Complex name##f(float _Complex z) { return name(z); }
WIDE(cexp) WIDE(clog) WIDE(csqrt) WIDE(csin) WIDE(ccos) WIDE(csinh) WIDE(ccosh)
float cabsf(float _Complex z) { return cabs(z); }
float cargf(float _Complex z) { return carg(z); }
float _Complex __mulsc3(float a, float b, float c, float d) { return __muldc3(a, b, c, d); }
float _Complex __divsc3(float a, float b, float c, float d) { return __divdc3(a, b, c, d); }

// Shell's sort. It is inlined, so the size of an item is a constant by the time that it is analysed.
void qsort(void *start, size_t count, size_t size, int (*compare)(const void *, const void *)) {
  char *items = start, *held = __builtin_malloc(size);
  for (size_t gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11)
    for (size_t next = gap; next < count; next++) {
      size_t place = next;
      __builtin_memcpy(held, items + next * size, size);
      for (; place >= gap && compare(items + (place - gap) * size, held) > 0; place -= gap)
        __builtin_memcpy(items + place * size, items + (place - gap) * size, size);
      __builtin_memcpy(items + place * size, held, size);
    }
  __builtin_free(held);
}

// The links of libstdc++'s std::list.
typedef struct Link { struct Link *next, *previous; } Link;

void _ZNSt8__detail15_List_node_base7_M_hookEPS0_(Link *link, Link *before) {
  link->next = before, link->previous = before->previous;
  link->previous->next = link, before->previous = link;
}

void _ZNSt8__detail15_List_node_base9_M_unhookEv(Link *link) {
  link->previous->next = link->next, link->next->previous = link->previous;
}

// The nodes of libstdc++'s std::map and std::set, kept as a treap: `rank` is 0 in the header alone, whose parent is
// the root and whose children are the first and last nodes.
typedef struct Node { unsigned rank; struct Node *parent, *left, *right; } Node;

static Node *first_under(Node *node) { while (node->left) node = node->left; return node; }
static Node *last_under(Node *node) { while (node->right) node = node->right; return node; }

static Node *after(Node *node) {
  if (node->right) return first_under(node->right);
  while (node->parent->rank && node == node->parent->right) node = node->parent;
  return node->parent;
}

static Node *before(Node *node) {
  if (!node->rank) return node->right;
  if (node->left) return last_under(node->left);
  while (node->parent->rank && node == node->parent->left) node = node->parent;
  return node->parent;
}

static void replace_child(Node *parent, Node *old, Node *child) {
  if (!parent->rank) parent->parent = child;
  else if (parent->left == old) parent->left = child;
  else parent->right = child;
  if (child) child->parent = parent;
}

static void lift(Node *node) {
  Node *parent = node->parent, *moved;
  replace_child(parent->parent, parent, node);
  if (parent->left == node) moved = parent->left = node->right, node->right = parent;
  else moved = parent->right = node->left, node->left = parent;
  if (moved) moved->parent = parent;
  parent->parent = node;
}

Node *_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base(Node *node) { return after(node); }
Node *_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base(Node *node) { return after(node); }
Node *_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base(Node *node) { return before(node); }
Node *_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base(Node *node) { return before(node); }

void _ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_(_Bool left, Node *node, Node *parent, Node *header) {
  static unsigned long noise;
  noise = noise * 6364136223846793005 + 1;
  node->rank = noise >> 33 | 1, node->parent = parent, node->left = node->right = 0;
  if (parent == header) header->parent = header->left = header->right = node;
  else if (left) parent->left = node, header->left = header->left == parent ? node : header->left;
  else parent->right = node, header->right = header->right == parent ? node : header->right;
  while (node->parent->rank && node->parent->rank < node->rank) lift(node);
}

Node *_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_(Node *node, Node *header) {
  while (node->left && node->right) lift(node->left->rank > node->right->rank ? node->left : node->right);
  replace_child(node->parent, node, node->left ? node->left : node->right);
  header->left = header->parent ? first_under(header->parent) : header;
  header->right = header->parent ? last_under(header->parent) : header;
  return node;
}
