---
like: roce
every_host:
  rename: {mlx5_0: mlx5_bond_0, mlx5_1: mlx5_bond_1}
