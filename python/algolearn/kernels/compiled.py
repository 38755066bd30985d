"""The operators' entry points, as torch.compile takes them. It is imported only while compiling.

The compiler's front end cannot read an autograd.Function that has a forward mode. So it is told to
leave these calls whole, and the next stage traces through them as eager code does. Telling it so
takes seconds of imports, which nobody else should pay.
"""

# mypy: allow-untyped-calls

import torch

from algolearn.kernels import density_operator, loss_operator

fused_logpdf = torch.compiler.allow_in_graph(density_operator.fused_logpdf)
fused_loss = torch.compiler.allow_in_graph(loss_operator.fused_loss)
