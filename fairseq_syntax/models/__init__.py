"""fairseq's view of the methods and backbones."""

from fairseq_syntax.models.registry import register_method
from fairseq_syntax.modules.method import Method
from fairseq_syntax.modules.methods.forest import ForestNoScore, ScoreOnAttention, ScoreOnEmbedding
from fairseq_syntax.modules.methods.sawr import Sawr
from fairseq_syntax.modules.methods.tree_gru import TreeGru
from fairseq_syntax.modules.methods.tree_linear import TreeLinear

register_method(Method, "lstm_baseline", "transformer_baseline")
register_method(Sawr, "lstm_sawr", "transformer_sawr")
register_method(TreeGru, "tree_gru", "transformer_tree_gru")
register_method(TreeLinear, "tree_linear", "transformer_tree_linear")
register_method(ForestNoScore, "forest_noscore", "transformer_forest_noscore")
register_method(ScoreOnEmbedding, "forest_soe", "transformer_forest_soe")
register_method(ScoreOnAttention, "forest_soa", "transformer_forest_soa")
