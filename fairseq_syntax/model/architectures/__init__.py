"""Registers each method on each backbone as an architecture of fairseq."""

from fairseq_syntax.model.architectures.registry import register_method
from fairseq_syntax.model.method import Method
from fairseq_syntax.model.methods.bidirectional_tree import BidirectionalTree
from fairseq_syntax.model.methods.combined import combine
from fairseq_syntax.model.methods.dependency_context import DependencyContext
from fairseq_syntax.model.methods.factors import SyntaxFactors
from fairseq_syntax.model.methods.forest import ForestNoScore, ScoreOnAttention, ScoreOnEmbedding
from fairseq_syntax.model.methods.forest_spans import ForestSpans
from fairseq_syntax.model.methods.gcn import SyntaxGcn
from fairseq_syntax.model.methods.label_sequence import TreeHierarchical, TreeParallel
from fairseq_syntax.model.methods.pascal import Pascal
from fairseq_syntax.model.methods.sawr import Sawr
from fairseq_syntax.model.methods.tree_gru import TreeGru
from fairseq_syntax.model.methods.tree_linear import TreeLinear
from fairseq_syntax.model.methods.tree_to_sequence import TreeToSequence
from fairseq_syntax.model.tree_targets import USUAL_WEIGHT

register_method(Method, "lstm_baseline", "transformer_baseline")
register_method(Method, "tree_targets", "transformer_tree_targets", targets_weight=USUAL_WEIGHT)
register_method(Sawr, "lstm_sawr", "transformer_sawr")
register_method(TreeGru, "tree_gru", "transformer_tree_gru")
register_method(TreeLinear, "tree_linear", "transformer_tree_linear")
register_method(ForestNoScore, "forest_noscore", "transformer_forest_noscore")
register_method(ScoreOnEmbedding, "forest_soe", "transformer_forest_soe")
register_method(ScoreOnAttention, "forest_soa", "transformer_forest_soa")
register_method(ForestSpans, "forest_spans", "transformer_forest_spans")
register_method(TreeParallel, "tree_parallel", "transformer_tree_parallel")
register_method(TreeHierarchical, "tree_hierarchical", "transformer_tree_hierarchical")
register_method(TreeToSequence, "tree_to_sequence", "transformer_tree_to_sequence")
register_method(BidirectionalTree, "bidirectional_tree", "transformer_bidirectional_tree")
register_method(DependencyContext, "dependency_context", "transformer_dependency_context")
register_method(SyntaxFactors, "syntax_factors", "transformer_syntax_factors")
register_method(SyntaxGcn, "syntax_gcn", "transformer_syntax_gcn")
register_method(Pascal, None, "transformer_pascal")
register_method(combine(Sawr, TreeGru), "sawr_tree_gru", "transformer_sawr_tree_gru")
register_method(combine(Sawr, TreeLinear), "sawr_tree_linear", "transformer_sawr_tree_linear")
register_method(combine(Sawr, ScoreOnAttention), "sawr_forest_soa", "transformer_sawr_forest_soa")
